"""Opening a table wherever it is stored, validating it early, and streaming its rows."""
