"""Files and forums, read into threads."""
