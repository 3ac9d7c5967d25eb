"""Finding the smallest set of features that loses less than the margin."""
