"""Export a fitted model and the final's predictions from a finished run."""
