"""A database as a company would run it: several teams, each role with one access, and pgmatch owned by none of them."""

import subprocess
import sys
from contextlib import ExitStack

import psycopg
import pytest
from psycopg import errors

from pgmatch.database.connection import Database
from pgmatch.worker.service import run_once
from tests.customers import Customers

ROLES = ("app", "rival", "reader", "reviewer", "manager", "worker", "writer", "stranger")


class Company:
    """`company.app` is a connection as that role, and so on for ROLES, `owner` and `superuser`.

    app owns crm.customer, matched as `people` with its column `salary` left out. rival owns hr.customer, matched as
    `staff`. reader, reviewer and manager have read, review and admin access to `people`. writer can only write.
    """

    def __init__(self, cluster, name, roles):
        self.cluster, self.name = cluster, name
        self.roles = roles | {"owner": cluster.owner, "superuser": cluster.superuser}
        self.connections = ExitStack()

    def __getattr__(self, role):
        if role not in self.roles:
            raise AttributeError(role)
        setattr(self, role, self.connections.enter_context(psycopg.connect(self.url(role), autocommit=True)))
        return getattr(self, role)

    def url(self, role):
        return self.cluster.url(self.name, self.roles[role])

    def customers(self, role="app", schema="crm"):
        getattr(self, role).execute(f"SET search_path = {schema}")
        return Customers(getattr(self, role), Database(self.url("worker")))

    def run(self, role, statement, *parameters):
        """`{reader}` in the statement stands for that role's name."""
        cursor = getattr(self, role).execute(statement.format(**self.roles), parameters or None)
        return cursor.fetchall() if cursor.description else None

    def refuses(self, role, statement, match=None):
        with pytest.raises(errors.InsufficientPrivilege, match=match):
            self.run(role, statement)

    def allows(self, role, statement):
        """Whether the role may do it. Nothing stays done."""
        try:
            with getattr(self, role).transaction(force_rollback=True):
                self.run(role, statement)
        except errors.InsufficientPrivilege:
            return False
        return True

    def work(self):
        run_once(Database(self.url("worker")))

    def command(self, role, *arguments, fails=False):
        return command(self.url(role), *arguments, fails=fails)

    def populate(self):
        for role, schema, name in (("app", "crm", "people"), ("rival", "hr", "staff")):
            self.run("superuser", f"CREATE SCHEMA {schema} AUTHORIZATION {{{role}}}")
            self.run("owner", f"SELECT pgmatch.grant_access('{{{role}}}', 'create')")
            self.run(role, f"GRANT USAGE ON SCHEMA {schema} TO {{owner}}")
            self.customers(role, schema).create()
            self.run(role, "ALTER TABLE customer ADD salary int DEFAULT 987654")
            self.run(role, f"SELECT pgmatch.create_matcher('{name}', 'customer', options => %s)", EXCLUDE_SALARY)
        for role, access in (("reader", "read"), ("reviewer", "review"), ("manager", "admin")):
            self.run("app", f"SELECT pgmatch.grant_access('{{{role}}}', '{access}', 'people')")
        self.run("app", "GRANT USAGE ON SCHEMA crm TO {writer}; GRANT INSERT, TRUNCATE ON customer TO {writer}")
        self.run("owner", "SELECT pgmatch.grant_access('{worker}', 'work')")
        self.work()


EXCLUDE_SALARY = '{"exclude": ["salary"]}'


def command(url, *arguments, fails=False):
    done = subprocess.run(
        [sys.executable, "-m", "pgmatch", *map(str, arguments), "--db", url], capture_output=True, text=True
    )
    assert bool(done.returncode) == fails and "Traceback" not in done.stderr, done.stderr
    return done
