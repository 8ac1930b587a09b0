"""Telling whether what a person saw is still so. The page sends a version back with every answer."""

import hashlib
import json


class Overtaken(Exception):
    """What the page showed has changed, so the action was not carried out. The message says what changed."""


def version_of(*facts: object) -> str:
    """32 hexadecimal digits, which PostgreSQL can read as a uuid."""
    return hashlib.blake2b(json.dumps(facts, default=str, sort_keys=True).encode(), digest_size=16).hexdigest()
