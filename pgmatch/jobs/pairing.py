"""Which column of a link's right input faces which of the left."""

from collections.abc import Mapping

from pgmatch.database.session import Connection
from pgmatch.files import layout
from pgmatch.jobs.inputs import Input
from pgmatch.jobs.session import log

# By the kinds of name on the left, the left kind that each right kind faces.
FACING = {
    ("family_name", "given_name"): {
        "given_name": "given_name",
        "family_name": "family_name",
        "full_name": "family_name",
    },
    ("full_name",): dict.fromkeys(["given_name", "family_name", "full_name"], "full_name"),
}


def counterparts(left: Input, right: Input, mapping: Mapping[str, str]) -> dict[str, str]:
    """The left column of each right one: as the user says, else that of the same name in any case."""
    chosen = {right.column(theirs): left.column(ours) for theirs, ours in mapping.items()}
    for header, ours in left.columns.items():
        if ours not in chosen.values() and (theirs := layout.find(header, list(right.columns))):
            chosen.setdefault(right.columns[theirs], ours)
    return chosen


def namesakes(
    connection: Connection, table: str, fields: Mapping[str, str], paired: Mapping[str, str], excluded: list[str]
) -> dict[str, str]:
    """Pair a person's name where no heading does and each side has just one, or a household would be one person."""
    ours = {field: kind for field, kind in fields.items() if kind.endswith("_name")}
    facing = FACING.get(tuple(sorted(ours.values())))
    if facing is None or ours.keys() & paired.values():
        return {}
    found = connection.execute("SELECT column_name, kind FROM pgmatch.preview(%s::regclass)", [table])
    theirs = {column: kind for column, kind in found if kind in facing and column not in [*paired, *excluded]}
    if tuple(sorted(theirs.values())) not in FACING:
        return {}
    log.warning("Comparing %s with %s.", " and ".join(ours), " and ".join(theirs))
    field_of = {kind: field for field, kind in ours.items()}
    return {column: field_of[facing[kind]] for column, kind in theirs.items()}
