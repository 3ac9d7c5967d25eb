"""Taking a fitted model and the final's predictions out of a finished run."""
