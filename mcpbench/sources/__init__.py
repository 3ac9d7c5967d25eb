"""Finding a table, checking it early, and streaming its rows."""
