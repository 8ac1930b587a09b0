"""Fetches PostgreSQL and pgvector from conda-forge, once."""

import logging
import os
import shutil
import tempfile
from pathlib import Path

from pgmatch.errors import PgmatchError

log = logging.getLogger("pgmatch.embedded")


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

    async def fetch(cache: Path) -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {major}.*", "pgvector >=0.7"],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, prefix, cache_dir=cache / "packages", show_progress=False)

    log.info("Downloading PostgreSQL %d and pgvector from conda-forge. This happens once.", major)
    try:
        # In a thread, because the caller may already be inside an event loop, as in a notebook.
        with tempfile.TemporaryDirectory(dir=prefix.parent) as cache, ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, fetch(Path(cache))).result()
    except Exception as error:  # rattler's errors share no base class
        raise PgmatchError(
            f"Could not download PostgreSQL from conda-forge: {error}\n"
            "Check the network, or give a database of your own with --db."
        ) from error
