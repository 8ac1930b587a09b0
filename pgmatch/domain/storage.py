"""Finding and reading the data files."""

import hashlib
import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from pgmatch.errors import PgmatchError

FOLDER = Path(__file__).parent

Data = dict[str, Any]


def files() -> list[Path]:
    """The data files, and the code that reads them."""
    return sorted(path for path in FOLDER.rglob("*") if path.suffix in (".toml", ".py"))


def read(name: str) -> Data:
    import tomllib  # most commands only take a checksum of the files, and need no parser

    return tomllib.loads((FOLDER / name).read_text("utf-8"))


def read_all(folder: str) -> dict[str, Data]:
    """The files of a folder, by name and in order of name."""
    return {path.stem: read(f"{folder}/{path.name}") for path in sorted((FOLDER / folder).glob("*.toml"))}


def version() -> str:
    """A hash of what the data files say. Their comments do not count."""
    data = [read(str(path.relative_to(FOLDER))) for path in files() if path.suffix == ".toml"]
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]


def words(listed: str | list[str]) -> tuple[str, ...]:
    """A list is written as words between spaces, or as an array if its items have spaces in them."""
    return tuple(listed.split() if isinstance(listed, str) else listed)


def check_known(used: Iterable[str], known: Collection[str], what: str, file: str) -> None:
    """Refuse a misspelt name, which would otherwise be ignored without a word."""
    if unknown := sorted(set(used) - set(known)):
        raise PgmatchError(f'{file} has the unknown {what} "{unknown[0]}". Choose from: {", ".join(sorted(known))}.')
