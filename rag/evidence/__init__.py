"""What is known of a failure: the paste, the source, the environment and the probe's records."""
