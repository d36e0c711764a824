"""Language models: a local one, or one behind a server."""
