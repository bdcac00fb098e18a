"""The ways in which a task ends without a result."""


class Cancelled(Exception):
    """Unwinds a task whose result nobody wants any more."""


class Failure(Exception):
    """A step that did not succeed. The message is fit for status: it holds no value and no credential."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


def crash_message(error: Exception) -> str:
    """Names only the type: the text of an arbitrary exception may quote a Secret."""
    return f"unexpected {type(error).__name__}; see the controller's log"
