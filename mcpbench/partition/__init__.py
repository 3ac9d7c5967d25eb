"""Dividing a table's rows into stored blocks, and listing the splits over them."""
