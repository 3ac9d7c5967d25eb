"""What is known about a table before it is split: its schema, its counts and its profile."""
