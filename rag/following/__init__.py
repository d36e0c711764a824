"""Follows a job and explains it, for `rag run` and `rag fix` alike. Start at `follow.py`."""
