"""Comparing trained models: reading their predictions from a table, and scoring them in bounded memory."""
