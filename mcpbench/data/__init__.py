"""Reading tables and cutting them into blocks."""
