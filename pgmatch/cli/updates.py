"""What `--update` changed, in words."""

from typing import TYPE_CHECKING

from pgmatch.cli.terminal import say

if TYPE_CHECKING:
    from pgmatch.jobs.updating import Update


def updated(update: "Update | None") -> None:
    if update is None:
        return
    for file, added, changed, removed, unchanged in update.files:
        say(
            f"Rows of {file}: {added:,} added, {changed:,} changed, {removed:,} removed, {unchanged:,} unchanged.",
            "bold",
        )
    say(f"Entities: {update.merged:,} merged, {update.split:,} split.", "bold")
