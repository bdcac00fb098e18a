"""Where the tests set their breakpoint."""


def price(quantity):
    total = quantity * 7
    return total  # the breakpoint's line
