"""Where the tests set their breakpoint."""


def price(quantity):
    total = quantity * 7
    return total  # noqa: RET504 - the breakpoint's line
