"""Finds the smallest move of packages that mends a job. Start at `proposing.py`."""
