"""Labelled queries to a report: the product and the baselines, scored side by side."""
