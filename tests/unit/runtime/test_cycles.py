from hypothesis import given
from hypothesis import strategies as st

from controller.runtime.cycles import cycle_through

NAMES = st.sampled_from("abcde")


@given(st.dictionaries(NAMES, st.lists(NAMES, max_size=3)))
def test_a_cycle_is_found_exactly_when_there_is_one(graph):
    reachable = set(graph.get("a", ()))
    for _ in graph:
        reachable |= {after for name in reachable for after in graph.get(name, ())}
    cycle = cycle_through("a", lambda name: graph.get(name, ()))
    assert bool(cycle) == ("a" in reachable)
    assert cycle[:1] == cycle[-1:]
    assert all(cycle[step + 1] in graph[cycle[step]] for step in range(len(cycle) - 1))


def test_a_long_cycle_needs_no_deep_stack():
    assert len(cycle_through(0, lambda n: [(n + 1) % 5000])) == 5001
