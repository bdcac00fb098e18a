"""`kubegraft demo`: narrated commands whose results are checked."""
