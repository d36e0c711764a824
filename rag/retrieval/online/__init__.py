"""Searching GitHub for one error, and keeping what it finds."""
