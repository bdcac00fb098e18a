"""The built-in functions. Their names are not reserved: only a `(` makes one a call."""

import base64
import secrets
import string
from collections.abc import Callable

from controller.installer.klang import limits
from controller.installer.klang.values import UNSET, BadArguments, Error, Value, is_number

_ALPHABET = string.ascii_letters + string.digits


def base64_encode(text: Value) -> Value:
    if not isinstance(text, str):
        return text if isinstance(text, Error) else UNSET
    content = text.encode()
    limits.check_value_size(len(content) * 4 // 3)
    return base64.b64encode(content).decode()


def base64_decode(text: Value) -> Value:
    if not isinstance(text, str):
        return text if isinstance(text, Error) else UNSET
    try:
        # The base64 command breaks its output into lines.
        return base64.b64decode(text.encode().translate(None, b" \t\r\n"), validate=True).decode()
    except UnicodeDecodeError:
        raise BadArguments("base64Decode found bytes that are not UTF-8 text; leave them encoded") from None
    except ValueError:
        raise BadArguments("base64Decode was given text that is not base64") from None


def random_string(length: Value) -> Value:
    if not (is_number(length) and 1 <= length <= limits.RANDOM_LENGTH and length == int(length)):
        raise BadArguments(f"randomString takes a whole number from 1 to {limits.RANDOM_LENGTH}")
    return "".join(secrets.choice(_ALPHABET) for _ in range(int(length)))


FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "base64Encode": base64_encode,
    "base64Decode": base64_decode,
    "randomString": random_string,
}
