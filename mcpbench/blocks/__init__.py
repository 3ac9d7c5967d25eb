"""Counting a table's rows, placing them in blocks, and loading them again."""
