"""`rag fix`: changes are tried on a throw-away view of the project, until one is proved."""
