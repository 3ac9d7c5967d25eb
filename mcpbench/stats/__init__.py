"""From a table of scores to a verdict. Arrays in, plain values out."""
