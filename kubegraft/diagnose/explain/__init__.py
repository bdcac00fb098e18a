"""`kubegraft explain`: why one object is in the state that it is in."""
