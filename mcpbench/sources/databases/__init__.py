"""The result of `data.query` as a source, and the databases that can run it."""
