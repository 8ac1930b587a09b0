"""The one exception that pgmatch raises for a fault that the user can fix."""


class PgmatchError(Exception):
    """Its message names the cause and the remedy, and is shown as it is."""
