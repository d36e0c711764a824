"""Finds the line that made a bad value, which is seldom the line that failed on it.

`flow.py` lists the places that the failing expression's values came through. Each trap looks at
one such place, and `scene.py` says whether the live values agree with what it sees there.
"""
