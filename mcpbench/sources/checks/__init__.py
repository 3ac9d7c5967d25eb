"""Refusing a table or a config that cannot give a sound run."""
