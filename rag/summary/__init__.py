"""One short answer from several threads, each sentence checked against the source that it cites."""
