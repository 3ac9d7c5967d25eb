"""Validating a table and its config before any work is done."""
