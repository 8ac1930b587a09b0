"""Everything that is printed passes through here, so that users' text is never read as markup or escapes."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from pgmatch import worker

UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # controls, and changes of direction
PIPE_WIDTH = 200
STEPS = {
    "read": "Reading records",
    "normalise": "Normalising values",
    **dict.fromkeys(["plan", "count", "freeze"], "Counting words"),
    **dict.fromkeys(["keys", "index", "prepare"], "Indexing"),
    "embed": "Embedding records",
    **dict.fromkeys(["probes", "scan", "rank", "candidates"], "Finding candidates"),
    "train": "Training the model",
    "score": "Scoring candidates",
    **dict.fromkeys(["connect", "link", "settle", "publish"], "Forming entities"),
    **dict.fromkeys(["golden", "finish"], "Writing golden records"),
    "changes": "Absorbing changes",
}


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    return console


results, messages = _console(stderr=False), _console(stderr=True)


def plain(value: object, style: str = "") -> Text:
    text = UNSAFE.sub(lambda control: repr(control[0])[1:-1], "" if value is None else str(value))
    return Text(text.encode(messages.encoding, "replace").decode(messages.encoding), style)


def say(message: str, style: str = "", to: Console = messages) -> None:
    to.print(plain(message, style), soft_wrap=True)


def table(header: Sequence[str], *sections: Iterable[Sequence[object]], to: Console = messages) -> None:
    """One line to a row, with a gap between sections."""
    shown = Table(box=box.SIMPLE_HEAD, show_header=any(header), show_edge=False, collapse_padding=True)
    for name in header:
        shown.add_column(plain(name), overflow="ellipsis" if len(header) > 3 else "fold")
    for section in sections:
        for row in section:
            shown.add_row(*(plain(None if cell is None else str(cell).replace("\n", " ")) for cell in row))
        shown.add_section()
    to.print(shown)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))


@contextmanager
def progress(out: str | None = None) -> Iterator[worker.Progress]:
    """The step in hand and its bar, on a terminal that will not also show the rows for `out`."""
    hidden = not messages.is_terminal or (out == "-" and results.is_terminal)
    columns = SpinnerColumn(), TextColumn("{task.description:<20}"), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=messages, transient=True, redirect_stdout=False, disable=hidden)
    bar = bars.add_task("Preparing", total=None)

    def advance(matcher: str, step: str, done: int, total: int) -> None:
        bars.update(bar, description=STEPS.get(step, step.capitalize()), completed=done, total=max(total, done + 1))

    with bars:
        yield advance
