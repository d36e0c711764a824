"""Building an index, and reading one. index/README.md describes what lies on disk."""
