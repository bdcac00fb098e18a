"""Lightrun's agents. `agent` has what their kinds share, `java` and `loaders` have the kinds, and `kinds` lists them.

"Upstream" is Lightrun's own operator. Everything that exists only because of it is in `upstream`.
"""
