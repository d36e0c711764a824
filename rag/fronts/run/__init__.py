"""What `rag run` asks and says about a job that has ended."""
