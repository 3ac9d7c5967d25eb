"""What is measured on a test block, and in which direction it is good."""
