"""The indexes by label find exactly what a look at everything would."""

from hypothesis import given
from hypothesis import strategies as st

from controller.feature.cache import Cache
from controller.feature.query import Query, Readers
from controller.feature.readiness import CachedObject
from kube.client import Selection
from kube.objects import Key
from kube.reflector import Origin
from kube.resources import CONFIG_MAPS
from kube.selectors import to_query

LABELS = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["", "x", "y"]))
NAMES = st.sampled_from("pqrs")


def config_map(name, labels):
    metadata = {"namespace": "here", "name": name, "labels": labels, "resourceVersion": "1"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def query(selector):
    return Query(CONFIG_MAPS, to_query(selector))


@given(st.lists(st.tuples(NAMES, st.lists(LABELS, max_size=4))), LABELS)
def test_an_object_leads_to_the_readers_that_select_it(history, labels):
    readers, latest = Readers(), dict(history)
    for name, selectors in history:
        readers.replace(Key("", name), map(query, selectors))
    expected = {name for name, selectors in latest.items() if any(each.items() <= labels.items() for each in selectors)}
    assert {key.name for key in readers.selecting(CachedObject.of(config_map("any", labels)))} == expected
    assert len(readers) == sum(map(bool, latest.values()))


@given(st.lists(st.tuples(NAMES, LABELS)), LABELS)
def test_a_query_leads_to_the_objects_that_it_selects(history, selector):
    cache = Cache(None, Selection(CONFIG_MAPS))
    cache.listed = True
    for name, labels in history:
        cache.informer.put(None, Key("here", name), config_map(name, labels), Origin.LIST)
    expected = {name for name, labels in dict(history).items() if selector.items() <= labels.items()}
    assert {obj.name for obj in cache.read(query(selector))} == expected
