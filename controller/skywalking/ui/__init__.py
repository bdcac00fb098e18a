"""UI: the web interface."""
