"""Whole jobs, from input to result. They are the Python API, and all that the command line calls."""
