"""ColumnType scores that were made elsewhere."""
