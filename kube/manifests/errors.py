"""What is wrong with a text."""


class ManifestError(ValueError):
    """Text that is not usable YAML. The message gives the place but never quotes the text."""

    def __init__(self, cause: str, line: int | None = None, column: int | None = None) -> None:
        self.line, self.in_line = line, f"column {column}: {cause}" if column else cause
        """The number of the line, and the rest of the message."""
        super().__init__(cause, line, column)

    def __str__(self) -> str:
        cause, line, column = self.args
        return f"line {line}{',' if column else ':'} {self.in_line}" if line else str(cause)
