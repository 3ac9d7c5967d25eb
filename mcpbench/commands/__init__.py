"""The work behind `run`, `compare` and `analyze`."""
