"""Runs the examples of README.md and docs/, in order within a page, over the tables of tests/docs/sample.sql.

`sql`, `sh` and `python` fences run, and a worker catches up after each. A statement that must fail is followed by
`-- ERROR:  ` and the start of its message. The one exemption is a `console` fence, for what a test cannot run: commands
that never exit, installers, Docker, long benchmarks. Its pgmatch commands are still checked against the real options.
A `py` or `jinja` fence is a file of the reader's project, which tests/guides runs.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt
from psycopg import sql

from pgmatch.cli.app import app
from pgmatch.database.connection import Database
from pgmatch.worker.service import run_once
from tests import servers

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = {"sql", "sh", "python"}
DATA = {"py", "jinja", "text", "json", "yaml", "toml", "ini", "csv", "mermaid"}
ROLES = ["analyst", "reviewer", "worker", "app"]
MAKES_ITS_OWN_MATCHER = re.compile(r"create_matcher\(\s*'customers'|--name customers\b|name=\"customers\"")
FILES = {
    "customers.csv": "SELECT * FROM crm.customer ORDER BY id",
    "accounts.csv": "SELECT * FROM shop.account",
    "labels.csv": "SELECT * FROM (VALUES (17, 42, 1), (17, 58, 0), (1, 2, 0), (62, 242, 1)) v(left_id,right_id,label)",
    "pairs.csv": "SELECT * FROM (VALUES (17, 42), (17, 58), (3, 4)) v(left_id, right_id)",
}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def fences(page, languages=None):
    blocks = [token for token in MarkdownIt().parse(page.read_text()) if token.type in ("fence", "code_block")]
    return [block for block in blocks if languages is None or block.info in languages]


@pytest.fixture(scope="module")
def stage():
    """A server of its own, because the examples name roles. Gives it with a template without the matcher, and with."""
    with servers.embedded() as server:
        cluster = servers.Cluster(server.start())
        with cluster.connection as connection:
            connection.execute(f"ALTER ROLE {cluster.owner} CREATEROLE")
            for role in ROLES:
                connection.execute(
                    f"CREATE ROLE {role}; GRANT {role} TO {cluster.owner} WITH ADMIN TRUE, INHERIT FALSE"
                )
            bare = cluster.create_installed_database()
            with Database(cluster.url(bare)).connect() as db:
                db.execute((ROOT / "tests/docs/sample.sql").read_text())
            matched = cluster.create_database(template=bare)
            with Database(cluster.url(matched)).connect() as db:
                db.execute("SELECT pgmatch.create_matcher('customers', 'crm.customer')")
            run_once(Database(cluster.url(matched)))
            yield server, cluster, bare, matched


@pytest.fixture
def reader(stage, page, tmp_path, monkeypatch):
    """Sets up what the reader of a page has: a database, a folder of files, and an embedded server not yet started."""
    server, cluster, bare, matched = stage
    examples = "".join(fence.content for fence in fences(page, RUN))
    name = cluster.create_database(template=bare if MAKES_ITS_OWN_MATCHER.search(examples) else matched)
    roles = set(cluster.connection.execute("SELECT rolname FROM pg_roles"))
    database = Database(cluster.url(name))
    with database.connect() as db:
        for file, query in FILES.items():
            with db.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)") as copy:
                (tmp_path / file).write_bytes(b"".join(copy))
    with servers.embedded() as own:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("PGMATCH_HOME", str(own.home))
        monkeypatch.setenv("PGMATCH_DATABASE_URL", cluster.url(name))
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{server.program('psql').parent}", os.pathsep)
        yield database
    cluster.drop_database(name)
    for (role,) in set(cluster.connection.execute("SELECT rolname FROM pg_roles")) - roles:
        cluster.connection.execute(sql.SQL("DROP ROLE {}").format(sql.Identifier(role)))


def run_sql(text, where):
    command = ["psql", "--no-psqlrc", "--file=-", os.environ["PGMATCH_DATABASE_URL"]]
    done = subprocess.run(command, input=text, text=True, capture_output=True, timeout=120)
    errors = re.findall(r"^psql:\S+ (?:ERROR|error): +(.*)", done.stderr, re.MULTILINE)
    expected = re.findall(r"-- ERROR: +(.*)", text)
    assert (done.returncode, len(errors)) == (0, len(expected)), f"{where}\n{done.stderr}"
    assert all(map(str.startswith, errors, expected)), f"{where}\n{done.stderr}"


def run_shell(text, where):
    command = ["bash", "-e", "-o", "pipefail", "-c", text]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, text=True, capture_output=True, timeout=300)
    assert done.returncode == 0, f"{where}\n{done.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if fences(page, RUN)], ids=lambda page: page.name)
def test_the_examples_run(page, reader):
    variables = {}
    for fence in fences(page, RUN):
        where = f"{page.name}, line {fence.map[0] + 1}"
        if fence.info == "python":
            exec(compile(fence.content, where, "exec"), variables)
        else:
            {"sql": run_sql, "sh": run_shell}[fence.info](fence.content, where)
        with reader.connect() as db:
            (installed,) = db.execute("SELECT to_regnamespace('pgmatch') IS NOT NULL").fetchone()
        if installed:
            run_once(reader)


@every_page
def test_every_example_is_run_or_exempt(page):
    assert [fence.map[0] + 1 for fence in fences(page) if fence.info not in RUN | DATA | {"console"}] == []


@every_page
def test_exempt_commands_use_real_options(page):
    text = "".join(fence.content for fence in fences(page, {"console"})).replace("\\\n", " ")
    for line in re.findall(r"^\$ (?:\w+=\S+ )*pgmatch ([^|>&\n]*)", text, re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        known = {"--help"}
        while True:
            known |= {flag for parameter in command.params for flag in parameter.opts + parameter.secondary_opts}
            if not hasattr(command, "commands"):
                break
            command = command.commands[next(word for word in words if word in command.commands)]
        if not command.context_settings.get("ignore_unknown_options"):
            assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


@every_page
def test_links_lead_to_files(page):
    inlines = [child for token in MarkdownIt().parse(page.read_text()) for child in token.children or []]
    targets = [
        token.attrs.get("href") or token.attrs["src"] for token in inlines if token.type in ("link_open", "image")
    ]
    paths = [target.partition("#")[0] for target in targets if "://" not in target]
    assert [path for path in paths if not (page.parent / path).exists()] == []
