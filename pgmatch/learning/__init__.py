"""Training, choosing questions and evaluation: pure functions, with no database."""
