"""kubegraft's own labels, which are the same for every kind of agent. They are a stored format."""

INJECTION_LABEL = "lightrun.com/injection"
ENABLED = "enabled"
DISABLED = "disabled"
# Lets the webhook see a workload after its namespace has lost the label above.
MARKER_LABEL = "lightrun.com/injected"
