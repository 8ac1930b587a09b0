"""What `--update` changed, in words."""

from typing import TYPE_CHECKING

from pgmatch.cli.terminal import say

if TYPE_CHECKING:
    from pgmatch.jobs.updating import Update


def updated(update: "Update | None") -> None:
    for sentence in update.sentences() if update else []:
        say(sentence, "bold")
