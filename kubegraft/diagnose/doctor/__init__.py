"""`kubegraft doctor`: the checks of an installation."""
