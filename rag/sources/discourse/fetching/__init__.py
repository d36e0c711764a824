"""Downloading a Discourse forum into a folder that a build reads. Start at `crawl.fetch`."""
