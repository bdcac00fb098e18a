"""Where each workload stands, worked out from listed objects with the decisions that the webhook uses."""
