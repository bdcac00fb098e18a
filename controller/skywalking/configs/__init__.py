"""OAPServerConfig. Its reconciler keeps a ConfigMap; the reconciler of a server puts that into the pods."""
