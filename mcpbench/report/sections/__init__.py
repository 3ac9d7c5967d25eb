"""The data that each section of report.html shows."""
