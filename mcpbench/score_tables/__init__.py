"""Reading tables of scores that were computed elsewhere, for `mcpbench analyze`."""
