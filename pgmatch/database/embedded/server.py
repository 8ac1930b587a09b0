"""Creates, starts and stops the embedded server."""

import fcntl
import hashlib
import os
import pwd
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from psycopg import pq

from pgmatch.database.embedded import programs, settings
from pgmatch.errors import PgmatchError

MAJOR = 18  # a data folder can be read only by the major version that made it
PATIENCE = 120  # seconds to wait for a server that is starting, recovering or stopping


class Server:
    """The server under one home folder. It outlives the process that starts it."""

    def __init__(self, home: Path | None = None, major: int = MAJOR) -> None:
        self.home = (home or _default_home()).expanduser().absolute()
        self.major = major
        self.private = self.home / "server"
        self.data = self.private / "data"
        self.log = self.private / "server.log"
        self._port_file = self.private / "port"

    @property
    def port(self) -> int | None:
        """Where it listens on loopback, if it does. Setting it stops the server, to take effect at the next start."""
        return int(self._port_file.read_text()) if self._port_file.exists() else None

    @port.setter
    def port(self, port: int | None) -> None:
        if port == self.port:
            return
        if port is None:
            self._port_file.unlink()
        else:
            self._port_file.write_text(str(port))
        self.stop()

    def program(self, name: str) -> Path:
        if own := programs.on_disk():
            return own[0] / name
        return programs.provide(programs.folder(self.home, self.major), self.major) / name

    def start(self) -> str:
        """Make sure that it runs, and return a superuser's libpq URL."""
        try:
            if url := self._answering():
                return url
            with self._one_at_a_time():
                deadline = time.monotonic() + PATIENCE
                while not (url := self._answering()):
                    with self._vacancy() as lock:
                        if lock is not None:
                            self._launch(lock)
                        elif time.monotonic() > deadline:
                            raise PgmatchError(f"The embedded server does not answer. Its log is {self.log}.")
                        else:
                            time.sleep(0.05)
                return url
        except OSError as error:
            raise PgmatchError(
                f"Cannot set up the embedded server: {error}. Set PGMATCH_HOME to a folder of your own."
            ) from error

    def stop(self, mode: str = "fast") -> bool:
        """False if it was not running."""
        if not self.data.exists():
            return False
        with self._one_at_a_time(), self._vacancy() as lock:
            if lock is None:
                self._run("pg_ctl", "stop", "--mode", mode, "--timeout", "3600", folder=self.data)
            return lock is None

    def _answering(self) -> str | None:
        try:
            port = (self.data / "postmaster.pid").read_text().splitlines()[3]
        except (FileNotFoundError, IndexError):
            return None
        url = f"postgresql://postgres@/postgres?host={quote(str(self._socket_folder()))}&port={port}"
        return url if pq.PGconn.ping(url.encode()) == pq.Ping.OK else None

    def _socket_folder(self) -> Path:
        """The data folder, or a short link to it: a socket's path has at most 103 bytes, and libpq splits at commas."""
        if re.fullmatch(rb"[\w./ -]{1,85}", bytes(self.data)):
            return self.data
        links = Path(f"/tmp/pgmatch-{os.geteuid()}")
        links.mkdir(mode=0o700, exist_ok=True)
        if links.lstat().st_uid != os.geteuid():
            raise PgmatchError(f"{links} belongs to another user. Remove it, or set PGMATCH_HOME to a shorter path.")
        link = links / hashlib.sha256(bytes(self.data)).hexdigest()[:16]
        with suppress(FileExistsError):
            link.symlink_to(self.data)
        return link

    @contextmanager
    def _one_at_a_time(self) -> Iterator[None]:
        self.private.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.private / "control.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextmanager
    def _vacancy(self) -> Iterator[int | None]:
        """A lock for the server's processes to inherit, or None while any of them lives.

        Unlike the process id in postmaster.pid, it cannot be mistaken after a crash or a reboot.
        """
        with (self.private / "running.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                vacant = True
            except BlockingIOError:
                vacant = False
            yield lock.fileno() if vacant else None

    def _launch(self, lock: int) -> None:
        if not self.data.exists():
            self._create()
        _, major = programs.on_disk() or (None, self.major)
        if (made_by := (self.data / "PG_VERSION").read_text().strip()) != str(major):
            raise PgmatchError(
                f"{self.data} was made by PostgreSQL {made_by}, and this pgmatch runs {major}."
                f" Set PGMATCH_POSTGRES_BIN to the programs of version {made_by}, or PGMATCH_HOME to another folder."
            )
        for stale in [self.data / "postmaster.pid", *self.data.glob(".s.PGSQL.*")]:
            stale.unlink(missing_ok=True)
        for name, text in settings.files(pwd.getpwuid(os.geteuid()).pw_name, self.port).items():
            _overwrite(self.data / name, text)
        if self.log.exists():
            self.log.replace(self.log.with_suffix(".log.old"))
        self._run("pg_ctl", "start", "--timeout", "3600", folder=self.data, pass_fds=[lock])

    def _create(self) -> None:
        """In a folder beside the real one, so that an interrupted run leaves nothing that looks like a database."""
        draft = self.private / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        if os.geteuid() == 0:
            account = _unprivileged_account()
            os.chown(draft, account.pw_uid, account.pw_gid)
        # Text sorts by bytes, which is quick and the same everywhere, but letters of every script count as letters.
        letters = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        options = ["--username=postgres", "--auth=reject", "--encoding=UTF8", "--locale=C", f"--lc-ctype={letters}"]
        self._run("initdb", *options, folder=draft)
        draft.rename(self.data)

    def _run(self, program: str, *arguments: str, folder: Path, **options: Any) -> None:
        pgdata = str(folder)
        if os.geteuid() == 0:
            options |= {"user": folder.stat().st_uid, "group": folder.stat().st_gid, "extra_groups": []}
            # That user cannot walk the path to the folder, but can go on from where root started the process.
            pgdata = "/proc/self/cwd"
        command = [str(self.program(program)), *arguments]
        with self.log.open("a") as log:
            finished = subprocess.run(
                command,
                cwd=folder,
                env={"PATH": os.defpath, "PGDATA": pgdata},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        if finished.returncode:
            ending = "\n".join(self.log.read_text(errors="replace").splitlines()[-6:])
            raise PgmatchError(f"The embedded server's {program} failed. Its log, {self.log}, ends:\n{ending}")


def _default_home() -> Path:
    if home := os.environ.get("PGMATCH_HOME"):
        return Path(home)
    import platformdirs

    return platformdirs.user_data_path("pgmatch")


def _unprivileged_account() -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root."""
    for name in ("pgmatch", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise PgmatchError("PostgreSQL cannot run as root. Create a user named pgmatch, or run as an ordinary user.")


def _overwrite(path: Path, text: str) -> None:
    """Never through a link: root may be writing in a folder that the server's user controls."""
    with open(os.open(path, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW), "w", encoding="utf-8") as file:
        file.write(text)
