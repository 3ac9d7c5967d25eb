"""Looking for leaks, ids, duplicates, drift and doubtful text."""
