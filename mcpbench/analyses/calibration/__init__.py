"""Checking whether predicted probabilities match how often the event happens."""
