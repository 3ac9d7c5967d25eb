"""The metrics, and scoring a model's predictions with them."""
