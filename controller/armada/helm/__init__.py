"""Running helm, and reading what it has stored."""
