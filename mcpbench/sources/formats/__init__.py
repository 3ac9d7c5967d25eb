"""Readers of the file formats other than Parquet and delimited text, each built on its own library."""
