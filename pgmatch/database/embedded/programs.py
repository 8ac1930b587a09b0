"""PostgreSQL and pgvector: the programs that the user names, or else those of conda-forge, fetched once."""

import logging
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from pgmatch.database.prerequisites import OLDEST_SERVER
from pgmatch.errors import PgmatchError

log = logging.getLogger("pgmatch.embedded")

NEEDED = ["postgres", "initdb", "pg_ctl"]


def on_disk() -> tuple[Path, int] | None:
    """The folder in PGMATCH_POSTGRES_BIN, and its major version."""
    if not (given := os.environ.get("PGMATCH_POSTGRES_BIN")):
        return None
    programs = Path(given).expanduser().absolute()
    if lacking := [name for name in NEEDED if not shutil.which(programs / name)]:
        raise PgmatchError(
            f"PGMATCH_POSTGRES_BIN is {programs}, which has no program {lacking[0]}."
            " Set it to the folder that `pg_config --bindir` prints."
        )
    answer = subprocess.run([programs / "postgres", "--version"], capture_output=True, text=True)
    version = re.search(r"\(PostgreSQL\) (\d+)", answer.stdout)
    if version is None or int(version[1]) < OLDEST_SERVER:
        raise PgmatchError(
            f"PGMATCH_POSTGRES_BIN must hold PostgreSQL {OLDEST_SERVER} or later, but {programs / 'postgres'} says:"
            f" {(answer.stdout or answer.stderr).strip()}"
        )
    return programs, int(version[1])


def folder(home: Path, major: int) -> Path:
    """Root's server runs as another user, who may not be able to enter root's home."""
    default = Path("/var/cache/pgmatch") if os.geteuid() == 0 else home
    return Path(os.environ.get("PGMATCH_PROGRAMS") or default).absolute() / f"postgresql-{major}"


def provide(prefix: Path, major: int) -> Path:
    """The folder that holds `postgres`, `psql` and the rest."""
    # The programs have their own path built in, so a folder that was moved is as unusable as a half-filled one.
    marker = prefix / "installed-at"

    def complete() -> bool:
        return marker.exists() and marker.read_bytes() == bytes(prefix)

    if not complete():
        from filelock import FileLock

        umask = os.umask(0o022)
        try:
            with FileLock(prefix.with_suffix(".lock")):
                if not complete():
                    shutil.rmtree(prefix, ignore_errors=True)
                    _fetch(prefix, major)
                    marker.write_bytes(bytes(prefix))
        finally:
            os.umask(umask)
    return prefix / "bin"


def _fetch(prefix: Path, major: int) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    import rattler

    mirror = os.environ.get("PGMATCH_CONDA_MIRROR")
    channel = Path(mirror).absolute().as_uri() if mirror and os.path.isdir(mirror) else mirror or "conda-forge"
    origin = "PGMATCH_CONDA_MIRROR" if mirror else "conda-forge"

    async def fetch(cache: Path) -> None:
        packages = await rattler.solve(
            [channel],
            [f"postgresql {major}.*", "pgvector >=0.7"],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, prefix, cache_dir=cache / "packages", show_progress=False)

    log.info("Downloading PostgreSQL %d and pgvector from %s. This happens once.", major, origin)
    try:
        # In a thread, because the caller may already be inside an event loop, as in a notebook.
        with tempfile.TemporaryDirectory(dir=prefix.parent) as cache, ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, fetch(Path(cache))).result()
    except Exception as error:  # rattler's errors share no base class
        cause = re.sub(r"(?<=://)[^/@\s]*@|(?<=/t/)[^/\s]+", "", str(error))  # a mirror's password or token
        raise PgmatchError(
            f"Could not download PostgreSQL from {origin}: {cause}\n"
            "Check the network. Behind a firewall, set PGMATCH_CONDA_MIRROR to a mirror of conda-forge, or"
            " PGMATCH_POSTGRES_BIN to a folder of PostgreSQL's programs. Or give a database of your own with --db."
        ) from None
