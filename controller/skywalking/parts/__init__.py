"""What an OAPServer, a UI and an OAPServerConfig are built from."""
