"""The `run` command: checking a request, running its stages, and publishing the results."""
