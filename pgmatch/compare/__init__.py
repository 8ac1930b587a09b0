"""Comparing the two records of a pair: value by value, word by word, and as wholes. No database."""
