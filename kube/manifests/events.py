"""The parser's events for a stream, where libyaml is brought into line with the Go parser that descends from it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from kube.manifests.errors import ManifestError

# After each, the parser starts again on a copy of the rest.
MAX_LEFTOVERS = 100

_SEPARATOR = re.compile(r"^---(?!\S)", re.MULTILINE)

# Go takes \' between double quotes, and a colon that ends a word in brackets, as in [http:, https:].
# libyaml refuses both, so it is shown these in their place. Unicode sets them aside for such private use.
_BACKSLASH, _COLON = "\ufdd0", "\ufdd1"
_MARKS_IN_USE = re.compile(rf"[{_BACKSLASH}{_COLON}]|\\(?:u|U0000)(?i:fdd[01])")
_BEFORE_QUOTE = re.compile(r"\\\\|(\\)(?=')")
_ENDS_A_WORD = re.compile(r""":(?=[,\]}])(?<=[^"'\]}]:)""")


class Leftover(NamedTuple):
    """Text between the end of a document and the next `---`. kubectl and Helm never look at it."""

    line: int


def events(text: str) -> Iterator[Any]:
    """PyYAML's events, and a `Leftover` after each document that has one."""
    hidden = text if _MARKS_IN_USE.search(text) else _hide(text)
    if hidden == text:
        yield from _past_leftovers(text)
        return
    for event in _past_leftovers(hidden):
        if isinstance(event, yaml.ScalarEvent):
            event.value = event.value.replace(_BACKSLASH, "" if event.style == '"' else "\\").replace(_COLON, ":")
        yield event


def _hide(text: str) -> str:
    return _ENDS_A_WORD.sub(_COLON, _BEFORE_QUOTE.sub(lambda found: _BACKSLASH if found[1] else found[0], text))


def _past_leftovers(text: str) -> Iterator[Any]:
    for _ in range(MAX_LEFTOVERS + 1):
        event: Any = None
        try:
            for event in yaml.parse(text, yaml.CSafeLoader):
                yield event
        except yaml.MarkedYAMLError as error:
            if not _is_leftover(text, event, error):
                raise _explained(text, error) from None
            yield Leftover(line := event.start_mark.line + 1)
            if not (separator := _SEPARATOR.search(text, event.end_mark.index)):
                return
            text = "\n" * text.count("\n", 0, separator.start()) + text[separator.start() :]
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            raise ManifestError("it holds a control character; remove it", line) from None
        except UnicodeError:
            raise ManifestError("it holds something that is not Unicode; remove it") from None
        else:
            return
    raise ManifestError(f"more than {MAX_LEFTOVERS} documents go on after their end; check the indentation", line)


def _is_leftover(text: str, last_event: Any, error: yaml.MarkedYAMLError) -> bool:
    if not (isinstance(last_event, yaml.DocumentEndEvent) and last_event.end_mark and error.problem_mark):
        return False
    # Objects in a row may be a stream of JSON, of which kubectl would read every one.
    is_json = text.lstrip().startswith("{") and text.startswith("{", error.problem_mark.index)
    return not is_json and not _SEPARATOR.search(text, last_event.end_mark.index, error.problem_mark.index)


def _explained(text: str, error: yaml.MarkedYAMLError) -> ManifestError:
    if not (mark := error.problem_mark):
        return ManifestError(str(error.problem))
    return ManifestError(_slip(text, mark.index) or str(error.problem), mark.line + 1, mark.column + 1)


def _slip(text: str, index: int) -> str:
    """What pasting from a web page or a chat has left where the parser gave up, if anything."""
    if text.startswith("\t", index):
        return "YAML is indented with spaces, and this is a tab"
    if text.startswith("```", index):
        return "this is a Markdown fence; remove it"
    if "\xa0" in text[max(0, index - 200) : index + 1]:
        return "there is a no-break space here or just above; replace it with a plain one"
    return ""
