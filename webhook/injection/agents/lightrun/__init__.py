"""Lightrun's agents. `agent` has what their kinds share, and `java` is the kind for the JVM.

"Upstream" is Lightrun's own operator. Everything that exists only because of it is in `upstream`.
"""
