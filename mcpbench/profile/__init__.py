"""One look at the table before it is cut: which rows depend on each other, and which columns may leak."""
