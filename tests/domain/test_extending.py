"""Follows docs/contributing.md: adds its kind, language and entity type to a copy of pgmatch, and edits no file."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pgmatch.database.connection import Database
from pgmatch.domain import storage

ROOT = Path(__file__).parents[2]
# Each example there is a fence whose first line is a comment with the file's path.
EXAMPLE = re.compile(r"```(?:toml|text)\n(?:#|--) ((?:pgmatch|sql)/\S+)\n(.*?)```", re.DOTALL)


@pytest.fixture
def copy(tmp_path):
    for folder in ("pgmatch", "sql", "migrations"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    examples = EXAMPLE.findall((ROOT / "docs/contributing.md").read_text())
    assert len(examples) == 5
    for path, text in examples:
        with open(tmp_path / path, "x") as file:
            file.write(text)
    return tmp_path


def pgmatch(copy, url, *arguments):
    environment = os.environ | {"PYTHONPATH": str(copy), "PGMATCH_DATABASE_URL": url}
    command = [sys.executable, "-m", "pgmatch", *arguments]
    return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)


def test_a_new_kind_language_and_entity_type_need_only_their_own_files(copy, url):
    assert pgmatch(copy, url, "install").returncode == 0
    with Database(url).connect() as db:
        assert db.execute("SELECT pgmatch._domain_version()").fetchone() != (storage.version(),)
        forms = "SELECT pgmatch.normalise('Hr. Jaan Tamm', 'full_name'), pgmatch.normalise('Teadmata', 'short_text')"
        assert db.execute(forms).fetchone() == ("jaan tamm", None)
        db.execute("CREATE TABLE car (id int PRIMARY KEY, title text, numbrimark text, perekonnanimi text)")
        db.execute(
            "INSERT INTO car VALUES (1, 'Alder Estate', 'KB-50 RTX', 'Tamm'), (2, 'Alder Estate', 'kb5o rtx', 'Tamm'),"
            " (3, 'Alder Estate', 'WD-71 HNC', 'Tamm'), (4, 'Alder Estate', 'KB-58 RTX', 'Tamm')"
        )
        inferred = db.execute("SELECT kind FROM pgmatch.preview('car') WHERE kind IS NOT NULL").fetchall()
        assert inferred == [("short_text",), ("number_plate",), ("family_name",)]
        assert db.execute("SELECT pgmatch.normalise('kb5o rtx', 'number_plate')").fetchone() == ("kb50rtx",)

        done = pgmatch(copy, url, "dedupe", "car", "--name", "cars")
        assert done.returncode == 0, done.stderr
        entity = {row["id"]: row["entity_id"] for row in csv.DictReader(io.StringIO(done.stdout))}
        assert entity["1"] == entity["2"] != entity["3"]
        stored = db.execute("SELECT settings -> 'layout' ->> 'entity_type' FROM pgmatch._model").fetchall()
        assert stored == [("vehicle",)]
        found = db.execute("""SELECT id FROM pgmatch.search('cars', '{"numbrimark": "WD 71 HNC"}')""").fetchall()
        assert found[0] == ("3",)


def test_a_misspelt_trait_is_named_and_nothing_is_installed(copy, url, db):
    (copy / "pgmatch/domain/kinds/number_plate.toml").write_text('traits = "identifing"')
    done = pgmatch(copy, url, "install")
    assert 'kinds/number_plate.toml has the unknown trait "identifing"' in " ".join(done.stderr.split())
    assert db.execute("SELECT pgmatch._domain_version()").fetchone() == (storage.version(),)
