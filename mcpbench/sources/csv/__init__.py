"""ColumnType delimited text: its bytes, its header, the forms of its values, and its conversion to Parquet."""
