"""Runs each line of its input, which is `eval` or `exec` and quoted code, and prints the value.

It imports next to nothing, so that the tests can see what a loader adds.
"""

import os  # noqa: F401 - for the tests' code
import sys

from shop import price  # noqa: F401

for line in iter(sys.stdin.readline, ""):
    mode, _, code = line.partition(" ")
    print(repr(eval(compile(eval(code), "<test>", mode))))
    sys.stdout.flush()
