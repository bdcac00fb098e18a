import base64

import pytest

from controller.agents.credentials import Values, checked
from controller.runtime.clock import Clock
from tests.support.states import at


def check(previous, key, seconds=0, name="one", mode="Files"):
    data = {"lightrun_key": base64.b64encode(key.encode()).decode(), "pinned_cert_hash": "cGlu"}
    metadata = {"uid": name, "resourceVersion": f"{key}{seconds}"}
    return checked(previous, name, Values.of({"metadata": metadata, "data": data}, "uid"), mode, Clock(at(seconds)))


@pytest.mark.parametrize(
    ("key", "files", "variables"),
    [
        ("a-b_c/d+e=", "Valid", "Valid"),
        ("key\n", "Valid", "Invalid"),
        *((key, "Invalid", "Invalid") for key in ("a\nb", "key\r\n", "a&b", "a|b", "a\\b")),
    ],
)
def test_what_the_installer_cannot_take(key, files, variables):
    assert (check(None, key).state, check(None, key, mode="Environment").state) == (files, variables)


def test_values_that_an_earlier_secret_had_are_still_a_rotation():
    rotated = check(check(None, "A"), "B")
    moved = check(rotated, "C", name="two")
    assert moved.rotation == rotated.rotation != check(moved, "B", name="two").rotation


@pytest.mark.parametrize("period", [1, 60, 180, 3600, 6 * 3600])
def test_flapping_at_any_pace_stops_causing_rotations_and_the_last_value_arrives(period):
    current, rotations = check(None, "0"), []
    for count in range(1, 200):
        for seconds in (count * period, (count + 0.99) * period):
            current = check(current, str(count), seconds)
        rotations.append(current.rotation)
    assert len(set(rotations)) <= 9
    assert len(set(rotations[10:])) == 1
    assert check(current, "199", 200 * period + 12 * 3600).rotation != current.rotation


def test_a_daily_rotation_is_never_held_back():
    current = check(None, "0")
    for day in range(1, 30):
        before, current = current, check(current, str(day), day * 86400)
        assert current.rotation != before.rotation
