"""Fixtures whose state lies wholly in the database. Each is prepared once, and every test gets a copy."""

import pytest

from pgmatch.database.connection import Database
from tests.customers import Customers

_PREPARATIONS = {}


def prepared(prepare):
    """Turns a function of an empty `Customers` into a fixture, which gives a `Customers` on a copy of the result."""
    _PREPARATIONS[prepare.__module__, prepare.__name__] = prepare

    def copy(customers):
        return customers

    copy.__doc__ = prepare.__doc__
    return pytest.fixture(copy, name=prepare.__name__)


class Templates:
    def __init__(self, cluster, installed):
        self.cluster, self.installed, self.made = cluster, installed, {}

    def for_test(self, request):
        """The database to copy: that of the test's prepared fixture, or else one with only pgmatch installed."""
        asked = [
            prepare
            for (module, name), prepare in _PREPARATIONS.items()
            if name in request.fixturenames and module in (request.module.__name__, "tests.conftest")
        ]
        assert len(asked) <= 1, "a test has one database, so it can have only one prepared fixture"
        return self._made_by(*asked) if asked else self.installed

    def _made_by(self, prepare):
        if prepare not in self.made:
            name = self.cluster.create_database(template=self.installed)
            with (database := Database(self.cluster.url(name))).connect() as db:
                prepare(Customers(db, database))
            self.made[prepare] = name
        return self.made[prepare]
