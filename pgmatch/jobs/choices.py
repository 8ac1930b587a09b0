"""The options that `dedupe`, `link` and `preview` share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pgmatch.database import imports
from pgmatch.database.session import Connection
from pgmatch.files import layout
from pgmatch.jobs.inputs import FileInput, Given, Input, open_input


@dataclass(frozen=True, kw_only=True)
class Choices:
    """Columns are named as the input names them. For a link, they are the left input's."""

    id: str | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    block_by: str | None = None
    threshold: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # further options of pgmatch.create_matcher
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None  # the row of a file's column names, or 0 for none
    ray: str | None = None  # the address of a Ray cluster to spread the work over
    update: bool = False  # whether the inputs replace those of a matcher of that name, if there is one
    force: bool = False  # whether they do so even if most rows are gone

    def open(self, connection: Connection, given: Given, id: str | None) -> Input:
        return open_input(connection, given, id, self.encoding, self.sheet, self.header)

    def matched_columns(self, given: Input) -> list[str] | None:
        return _columns(self.columns, given) if self.columns else None

    def excluded(self, given: Input, other: Input) -> list[str]:
        return _columns(self.exclude, given, list(other.columns))

    def matcher_options(self, given: Input, right: Input | None = None) -> dict[str, Any]:
        numbering = [imports.ROW] if isinstance(given, FileInput) and given.rows.key else []
        chosen = {
            "exclude": [
                *self.excluded(given, right or given),
                *self.options.get("exclude", []),
                *numbering,
            ],
            "kinds": self.options.get("kinds", {}) | {given.column(name): kind for name, kind in self.kinds.items()},
            "block_by": self.block_by and given.column(self.block_by),
            "threshold": self.threshold,
        }
        return dict(self.options) | {name: value for name, value in chosen.items() if value or value == 0}


@dataclass(frozen=True)
class Right:
    """The second input of a link."""

    given: Given
    id: str | None
    mapping: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # of pgmatch.add_source
    alias_of: str | None = None  # the column in which the rows of one listing agree


def _columns(lists: Sequence[str], given: Input, elsewhere: Sequence[str] = ()) -> list[str]:
    """Each item is a column's name, or several with commas between. One that only `elsewhere` has is passed over."""
    ours = list(given.columns)
    names: list[str] = []
    for item in [lists] if isinstance(lists, str) else lists:
        names += [item] if layout.find(item, ours) or item in elsewhere else map(str.strip, item.split(","))
    names = [name for name in names if name and (layout.find(name, ours) or not layout.find(name, elsewhere))]
    return list(dict.fromkeys(map(given.column, names)))
