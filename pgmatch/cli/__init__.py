"""The command line: arguments and printing only. Commands import what they need when they run, so help is quick."""

import signal

from pgmatch.cli import startup
from pgmatch.errors import PgmatchError


def main() -> None:
    startup.hasten()
    from pgmatch.cli.app import app

    # Being told to stop is like Ctrl-C: the job drops what it made and any unfinished output.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="pgmatch")
    except PgmatchError as error:
        from pgmatch.cli import terminal

        terminal.say(f"Error: {error}", "red")
        raise SystemExit(1) from None
