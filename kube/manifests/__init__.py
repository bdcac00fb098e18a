"""YAML as kubectl and Helm read it: what they accept is accepted, with the same meaning.

They share one Go library, and PyYAML differs from it in syntax (`events`), in what an unquoted
value stands for (`scalars`), and in how keys, merges and tags are treated (`reading`).
"""

from kube.manifests.errors import ManifestError
from kube.manifests.events import events
from kube.manifests.limits import MAX_CHARACTERS, MAX_DEPTH, expanded_size
from kube.manifests.reading import Document, Loss, decode, documents, load_all, with_final_newline
from kube.manifests.writing import dump, dump_all

__all__ = [
    "MAX_CHARACTERS",
    "MAX_DEPTH",
    "Document",
    "Loss",
    "ManifestError",
    "decode",
    "documents",
    "dump",
    "dump_all",
    "events",
    "expanded_size",
    "load_all",
    "with_final_newline",
]
