"""The shape of an experiment, and how its sizes are chosen."""
