"""A paste to ranked threads: candidates, signals, a weighted sum, and a confidence."""
