"""Entity matching that lives inside PostgreSQL.

Each function takes `database=`: a URL or a SQLAlchemy engine, else PGMATCH_DATABASE_URL, else the embedded server.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pgmatch.errors import PgmatchError as PgmatchError

if TYPE_CHECKING:
    from pgmatch.jobs.best import match as match
    from pgmatch.jobs.evaluating import evaluate as evaluate
    from pgmatch.jobs.explaining import explain as explain
    from pgmatch.jobs.matching import dedupe as dedupe, export as export, link as link
    from pgmatch.jobs.merging import merge as merge, unmerge as unmerge
    from pgmatch.jobs.previewing import preview as preview
    from pgmatch.jobs.teaching import questions as questions, score as score, train as train
    from pgmatch.jobs.upkeep import (
        drop as drop,
        install as install,
        models as models,
        reconcile as reconcile,
        rollback as rollback,
        set_threshold as set_threshold,
        status as status,
        uninstall as uninstall,
    )
else:
    # Each job is imported on first use, so that a command loads only the libraries that it needs.
    _JOBS = {
        "best": ["match"],
        "evaluating": ["evaluate"],
        "explaining": ["explain"],
        "matching": ["dedupe", "export", "link"],
        "merging": ["merge", "unmerge"],
        "previewing": ["preview"],
        "teaching": ["questions", "score", "train"],
        "upkeep": ["drop", "install", "models", "reconcile", "rollback", "set_threshold", "status", "uninstall"],
    }
    __all__ = ["PgmatchError", *(name for names in _JOBS.values() for name in names)]

    def __getattr__(name):
        for module, names in _JOBS.items():
            if name in names:
                return getattr(import_module(f"pgmatch.jobs.{module}"), name)
        raise AttributeError(f"module 'pgmatch' has no attribute {name!r}")

    def __dir__():
        return __all__
