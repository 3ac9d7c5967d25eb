"""How an algorithm is fitted, and how it predicts, for the metric that decides."""
