"""Makes a node of each rule of grammar.lark, and checks what the grammar is too coarse for."""

import math
from typing import Any

from lark import Token, Transformer, v_args

from controller.installer.klang import syntax
from controller.installer.klang.syntax import Body, Constant, Expression, Statement, Text
from controller.installer.klang.values import INTEGERS, NIL, Value

_FLAGS = {"get": ("-n", "-l", "-A"), "delete": ("-n",), "apply": ("-n", "-u"), "patch": ("-n", "--type", "-p")}
_AS_OBJECT = '"asObject"'
_NAMED_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "nil": NIL}


def place(token: Token) -> tuple[int, int]:
    return token.line or 1, token.column or 1


def error_at(token: Token, message: str) -> syntax.ScriptError:
    return syntax.ScriptError(*place(token), message)


@v_args(inline=True)
class Builder(Transformer[Token, Any]):
    def script(self, *statements: Statement) -> Body:
        return statements

    def body(self, *statements: Statement) -> Body:
        return statements

    def assign(self, target: Token, value: Expression) -> Statement:
        return syntax.Assign(*place(target), str(target), value)

    def load(self, target: Token, file: Token, _ignored: Token | None) -> Statement:
        return self.assign(target, syntax.Load(_text(file)))

    def choice(self, keyword: Token, condition: Expression, body: Body, otherwise: Body | None) -> Statement:
        match otherwise:
            case (syntax.Choice(branches=branches, otherwise=last),):
                pass
            case _:
                branches, last = [], otherwise or ()
        branches.insert(0, (place(keyword)[0], condition, body))
        return syntax.Choice(*place(keyword), branches, last)

    def loop(self, keyword: Token, condition: Expression, body: Body) -> Statement:
        return syntax.Loop(*place(keyword), condition, body)

    def log(self, keyword: Token, value: Expression) -> Statement:
        return syntax.Log(*place(keyword), value)

    def sleep(self, keyword: Token, seconds: Token) -> Statement:
        return syntax.Sleep(*place(keyword), _number(seconds))

    def exit(self, keyword: Token, code: Token) -> Statement:
        return syntax.Exit(*place(keyword), _number(code))

    def step(self, keyword: Token, name: Token) -> Statement:
        return syntax.Step(*place(keyword), _literal(name))

    def edit(self, call: Token, name: Token, path: Token, value: Expression | None, index: Any = None) -> Statement:
        return syntax.Edit(*place(call), str(call), str(name), _text(path), value, index and _number(index))

    def remove(self, call: Token, name: Token, path: Token, index: Token | None = None) -> Statement:
        return self.edit(call, name, path, None, index)

    def kube_edit(self, call: Token, name: Token, path: Token, value: Expression, *options: Token) -> Statement:
        as_object = bool(options) and options[-1] == _AS_OBJECT
        filters = options[:-1] if as_object else options
        if len(filters) > 1:
            raise error_at(filters[1], f"only {_AS_OBJECT}, in double quotes, may follow the filter")
        picks = _text(filters[0]) if filters else None
        return syntax.Edit(*place(call), str(call), str(name), _text(path), value, filter=picks, as_object=as_object)

    def kube_remove(self, call: Token, name: Token, *named: tuple[Token, Text]) -> Statement:
        given: dict[str, Text] = {}
        for label, text in named:
            if given.setdefault(str(label), text) is not text:
                raise error_at(label, f"{label} is given twice")
        return syntax.Edit(*place(call), str(call), str(name), given.get("pattern"), filter=given.get("filter"))

    def named(self, label: Token, text: Token) -> tuple[Token, Text]:
        return label, _text(text)

    def binary(self, left: Expression, symbol: Token, right: Expression) -> Expression:
        chain = left if isinstance(left, syntax.Chain) else syntax.Chain(left, [])
        chain.rest.append((symbol.value, right))
        return chain

    def unary(self, symbol: Token, operand: Expression) -> Expression:
        return syntax.Unary(symbol.value, operand)

    def text(self, token: Token) -> Expression:
        return _text(token)

    def constant(self, token: Token) -> Expression:
        return Constant(_number(token) if token.type == "NUMBER" else _NAMED_CONSTANTS[token])

    def inline(self, json: str) -> Expression:
        return Constant(json)

    def json(self, *parts: str) -> str:
        return "".join(map(str, parts))

    def pair(self, *parts: str) -> str:
        return "".join(parts)

    def select(self, call: Token, name: Token, path: Token, index: Any = None) -> Expression:
        kind: syntax.Format = "json" if call.type == "JSON_SELECT" else "yaml"
        return syntax.Select(kind, str(name), _text(path), index and _number(index))

    def function(self, name: Token, argument: Expression) -> Expression:
        return syntax.Function(str(name), argument)

    def download(self, url: Token, file: Token | None = None) -> Expression:
        return syntax.Download(_text(url), _text(file) if file else None)

    def shell(self, keyword: Token, script: Token) -> Expression:
        return syntax.Shell(place(keyword)[0], _text(script))

    def argument(self, flag: Token | None, token: Token) -> tuple[Token | None, Token]:
        return flag, token

    def switch(self, flag: Token) -> tuple[Token, Token]:
        return flag, flag

    def kubectl(self, keyword: Token, verb: Token, *arguments: tuple[Token | None, Token]) -> Expression:
        given: dict[str, list[Token]] = {flag: [] for flag in ("", "-n", "-l", "-A", "-u", "-p", "--type")}
        for flag, token in arguments:
            if flag and flag not in _FLAGS[verb]:
                raise error_at(flag, f"kubectl {verb} has no {flag}; it takes {', '.join(_FLAGS[verb])}")
            if token.type == "WORD" and (flag in ("-u", "-p") or (verb == "apply" and not flag)):
                raise error_at(token, "this must be a variable or a string that holds the content, not a file name")
            given[str(flag or "")].append(token)
        words = [_literal(token) for token in given[""]]
        listing = [flag for flag, _ in arguments if flag and flag in ("-l", "-A")]
        if listing and (len(words) != 1 or "/" in words[0]):
            raise error_at(listing[0], "-l and -A go with a type alone, as in kubectl get pods -A")
        namespace = _text(given["-n"][-1]) if given["-n"] else None
        return syntax.Kubectl(
            place(keyword),
            str(verb),
            tuple(map(_text, given[""])),
            namespace=next(map(_literal, reversed(given["-n"])), "") or "default",
            patch_type=next(map(_literal, given["--type"]), ""),
            patch=next(map(_text, given["-p"]), None),
            overrides=next(map(_text, reversed(given["-u"])), None),
            selector=next(map(_text, reversed(given["-l"])), None),
            all_namespaces=bool(given["-A"]),
            bare_namespace=namespace if isinstance(namespace, syntax.Variable) else None,
        )


def _literal(token: Token) -> str:
    """Escapes are never decoded: a string is the exact text between its quotes."""
    return token[1:-1] if token.type in ("STRING", "RAW") else str(token)


def _text(token: Token) -> Text:
    return syntax.Variable(token.value, *place(token)) if token.type == "NAME" else Constant(_literal(token))


def _number(token: Token) -> float:
    if not token.lstrip("-").isdigit():
        if math.isfinite(number := float(token)):
            return number
    elif len(token) <= len(str(INTEGERS.start)) and int(token) in INTEGERS:
        return int(token)
    raise error_at(token, "this number does not fit 64 bits; put it in quotes if it is text")
