"""`make fuzz` is run seldom, so its targets are kept in working order here."""

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds_for_its_own_seeds(name):
    target, seeds = TARGETS[name]
    assert seeds
    for seed in seeds:
        target(seed)  # it asserts
