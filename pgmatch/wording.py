"""Phrases that messages and pages share."""


def counted(number: int, one: str, several: str | None = None) -> str:
    """Such as "1 row" or "1,200 entities"."""
    return f"{number:,} {one if number == 1 else several or one + 's'}"
