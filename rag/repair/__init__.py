"""`rag fix`: changes are tried on a throwaway view of the project, until one is proved."""
