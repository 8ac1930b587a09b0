"""The command line: arguments and printing only. Commands import what they need when they run, so help is quick."""

import atexit
import gc
import signal

from pgmatch.errors import PgmatchError


def main() -> None:
    from pgmatch.cli.app import app

    # Being told to stop is like Ctrl-C: the job drops what it made and any unfinished output.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    atexit.register(gc.freeze)  # a last search of every library's objects for garbage would take a tenth of a second
    try:
        app(prog_name="pgmatch")
    except PgmatchError as error:
        from pgmatch.cli import terminal

        terminal.say(f"Error: {error}", "red")
        raise SystemExit(1) from None
