"""Where the agent looks for a breakpoint's file.

It would index all of sys.path as it starts, which in a large image takes seconds of every process's time,
and with `/` in sys.path never ends. So the index waits for a breakpoint, and follows sys.path.
"""

import os
import sys
from collections.abc import Iterator
from typing import Any

from . import threads
from .imports import copy_of


def index_on_demand(module_search: Any, lightrun_config: Any, base_dir: str | None) -> None:
    build_index, search = module_search.InitSearch, module_search.Search
    indexed: list[str] = []

    def search_fresh_index(path: str) -> Any:
        if (folders := list(sys.path)) != indexed:
            # Of two files with one name, the agent prefers the one in here.
            lightrun_config.config["base_dir"] = base_dir or os.path.abspath(folders[0])
            threads.unlocked(build_index)
            indexed[:] = folders
        return search(path)

    module_search.InitSearch = lambda: None
    module_search.Search = search_fresh_index
    module_search.os = copy_of(os, walk=_walk)


def _walk(top: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """From the root folder, goes only into packages."""
    for folder, children, files in os.walk(top):
        if not folder.strip("/"):
            children[:] = filter(_is_package_in_root, children)
        yield folder, children, files


def _is_package_in_root(name: str) -> bool:
    return os.path.isfile(f"/{name}/__init__.py") or f"/{name}" in getattr(sys.modules.get(name), "__path__", ())
