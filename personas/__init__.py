"""The built-in temperaments."""
