"""The built-in notes as search results."""
