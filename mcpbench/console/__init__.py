"""Progress and all other text for the terminal."""
