"""Writing blocks to storage and loading them again."""
