"""The review page and the report."""
