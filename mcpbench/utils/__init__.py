"""Small helpers that know nothing of tables, models or runs."""
