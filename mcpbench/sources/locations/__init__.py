"""Finding a table's files from the address that the user gave."""
