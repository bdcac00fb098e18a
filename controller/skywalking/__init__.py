"""Apache SkyWalking: its backend, that backend's configuration, its UI, and the status of its Java agent."""
