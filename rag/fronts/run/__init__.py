"""What `rag run` says about a job, and its report."""
