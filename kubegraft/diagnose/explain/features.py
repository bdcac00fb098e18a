"""A Feature's dependencies as a tree, with the cause of its trouble marked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rich.text import Text
from rich.tree import Tree

from kube.objects import Obj, dig
from kubegraft.diagnose.states import ResourceState
from kubegraft.terminal import one_line

# Each Feature is expanded once, so only a chain can be this long.
MAX_DEPTH = 100

_MISSING = "Missing"


@dataclass
class FeatureNode:
    name: str
    state: str
    reason: str = ""
    message: str = ""
    note: str = ""
    """Why what it requires is not shown here."""
    cause: bool = False
    requires: list["FeatureNode"] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    """What more there is to say about the release of a Feature that is the cause."""

    def walk(self) -> Iterator["FeatureNode"]:
        yield self
        for child in self.requires:
            yield from child.walk()

    def as_tree(self) -> Tree:
        colour = "green" if self.state == "Ready" else "red" if self.cause else "yellow"
        why = "" if self.state == "Ready" else ": ".join(filter(None, [self.reason, self.message]))
        words = [
            Text(one_line(self.name)),
            Text(self.state, colour),
            Text(f"({self.note})" if self.note else one_line(why)),
            Text("<- cause" if self.cause else "", "red"),
        ]
        branch = Tree(Text("  ").join(filter(None, words)))
        branch.children = [Tree(Text(one_line(line), "dim")) for line in self.details]
        branch.children += [child.as_tree() for child in self.requires]
        return branch


def tree(root: Obj, features: Sequence[Obj]) -> FeatureNode:
    """For a Feature, or for a FeatureSet and its members."""
    by_name = {feature["metadata"]["name"]: feature for feature in features}
    if root["kind"] == "Feature":
        return _node(root["metadata"]["name"], by_name | {root["metadata"]["name"]: root}, (), set(), blamed=True)
    state, seen = ResourceState.of(root), set[str]()
    members = [name for name, feature in by_name.items() if dig(feature, "spec", "featureSet") == state.name]
    children = [_node(name, by_name, (), seen, blamed=_is_enabled(by_name[name])) for name in sorted(members)]
    own_fault = state.state != "Ready" and not any(_is_enabled(by_name[name]) for name in members)
    return FeatureNode(state.name, state.state, state.reason, state.message, cause=own_fault, requires=children)


def _node(
    name: str, features: Mapping[str, Obj], above: tuple[str, ...], seen: set[str], *, blamed: bool
) -> FeatureNode:
    """`blamed` says whether its trouble, if it has any, is what holds the root back."""
    if name not in features:
        return FeatureNode(name, _MISSING, message="there is no such Feature", cause=blamed)
    state = ResourceState.of(features[name])
    # A Feature needs its dependencies enabled, not ready, and only its own reason says that it waits for them.
    waits = state.reason in ("DependencyMissing", "DependencyNotEnabled")
    node = FeatureNode(
        name, state.state, state.reason, state.message, cause=blamed and state.state != "Ready" and not waits
    )
    required = list(dict.fromkeys(dig(features[name], "spec", "requirements", "features") or ()))
    if name in above:
        node.note = "a cycle"
    elif required and name in seen and not (blamed and waits):
        node.note = "shown above"
    elif required and len(above) >= MAX_DEPTH:
        node.note = "explain it to see further"
    else:
        seen.add(name)
        for each in required:
            holds_back = blamed and waits and not _is_enabled(features.get(each))
            node.requires.append(_node(each, features, (*above, name), seen, blamed=holds_back))
    return node


def _is_enabled(feature: Obj | None) -> bool:
    return bool(dig(feature, "status", "enabled"))
