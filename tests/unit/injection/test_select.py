"""An index must never hide a match, in either direction."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kube.index import Index
from kube.objects import Key
from webhook.injection.select import Selector, index_terms, label_terms, search_terms

KEYS, VALUES = st.sampled_from(["app", "team", "example.com/name"]), st.sampled_from(["", "a", "b"])
LABELS = st.dictionaries(KEYS, VALUES)
REQUIREMENTS = st.fixed_dictionaries(
    {"key": KEYS, "operator": st.sampled_from(["In", "NotIn"]), "values": st.lists(VALUES, min_size=1)}
) | st.fixed_dictionaries({"key": KEYS, "operator": st.sampled_from(["Exists", "DoesNotExist"])})
SELECTORS = st.fixed_dictionaries(
    {},
    optional={
        "matchLabels": st.dictionaries(KEYS, VALUES, max_size=2),
        "matchExpressions": st.lists(REQUIREMENTS, max_size=2),
    },
)


@settings(derandomize=True, max_examples=500)
@given(SELECTORS, LABELS)
def test_a_selector_and_a_workload_that_it_matches_find_each_other(given_selector, labels):
    selector = Selector(("Deployment",), labels=given_selector)
    filed = set(index_terms(Key("shop", "agent"), selector))
    if selector.matches("Deployment", "app", labels):
        assert filed & set(search_terms("shop", "Deployment", "app", labels, ""))
        assert set(selector.terms("shop")) & set(label_terms("shop", labels))
    assert not filed & set(search_terms("other", "Deployment", "app", labels, ""))


def test_selectors_that_share_a_broad_label_are_told_apart_by_the_narrow_one():
    selector = Selector(("Deployment",), labels={"matchLabels": {"team": "shop", "app.kubernetes.io/name": "cart"}})
    assert not set(selector.terms("shop")) & set(label_terms("shop", {"team": "shop", "app.kubernetes.io/name": "pay"}))


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 11), st.lists(st.sampled_from("ab"))), min_size=30))
def test_an_index_holds_what_was_last_filed_however_many_share_a_term(changes):
    index, filed = Index(), {}
    for number, terms in [*((number, ["a"]) for number in range(12)), *changes]:
        key = Key("shop", str(number))
        index.remove(key, filed.get(key, ()))
        index.add(key, terms)
        filed[key] = terms
        for term in "ab":
            assert sorted(index[term]) == sorted(key for key, its_terms in filed.items() if term in its_terms)
