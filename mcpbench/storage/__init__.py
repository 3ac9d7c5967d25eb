"""Reading and writing files on a local disk or an object store."""
