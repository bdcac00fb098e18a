"""OAPServer: the backend."""
