"""The best fixes in a few sentences, each checked against the post that it cites."""
