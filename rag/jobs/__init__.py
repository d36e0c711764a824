"""Starting, relaying, signalling and probing a process, as if we were not there."""
