"""Analyses that explain a comparison. Each has one section in the report."""
