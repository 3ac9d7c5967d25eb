"""Reading delimited text: its bytes, its header, the formats of its values, and its conversion to Parquet."""
