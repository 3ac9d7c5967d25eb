"""The stored verdict, in words. Nothing is decided here."""
