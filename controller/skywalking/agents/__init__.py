"""SwAgent. The webhook injects the pods; this only says how they are doing."""
