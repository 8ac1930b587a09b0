"""Connections, installation, the embedded server, and typed calls to pgmatch's SQL."""
