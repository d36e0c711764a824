"""Paste a traceback, get the forum post that fixed it."""

__version__ = "0.1.0"
