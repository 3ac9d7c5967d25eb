"""What the scores on the disjoint blocks show beside the verdict."""
