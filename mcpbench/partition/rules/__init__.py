"""The rules that assign each row to a block."""
