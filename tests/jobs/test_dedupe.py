import polars as pl
import pytest
import sqlalchemy

import pgmatch
from pgmatch import PgmatchError
from pgmatch.files.reading import read
from pgmatch.jobs import session
from tests.people import GROUPS, catalog, create_table, groups, people

OURS = ["entity_id", "entity_size", "match_score"]


def test_a_file_comes_back_whole_and_nothing_is_left_behind(database, db, tmp_path):
    people().write_csv(tmp_path / "in.csv")
    before, steps = catalog(db), []
    result = pgmatch.dedupe(
        tmp_path / "in.csv", database=database, out=tmp_path / "out.csv", progress=lambda *step: steps.append(step[1])
    )
    written = read(tmp_path / "out.csv")
    assert written.drop(OURS).equals(people())
    assert groups(written["entity_id"]) == groups(result.rows["entity_id"]) == GROUPS
    assert (result.rows["match_score"].is_null() == (result.rows["entity_size"] == 1)).all()
    assert (result.summary.records, result.summary.entities, result.summary.kinds["email"]) == (45, 40, "email")
    assert result.summary.examples and result.summary.channels and "score" in steps
    assert catalog(db) == before


def test_a_running_job_holds_back_no_vacuum(database, db):
    query = """SELECT backend_xmin FROM pg_stat_activity
               WHERE datname = current_database() AND state = 'idle in transaction'"""
    with session.temporary_matcher(database):
        assert db.execute(query).fetchall() == [(None,)]


def test_awkward_headers_and_no_ids_survive_a_named_matcher(database, tmp_path):
    long = "a very löng question about where the customer lives, which goes on for "
    names = ["entity_id", "xmin", "Email", "^.*$", long + "a line", long + "a page", '50% "off"', "pgmatch_row"]
    frame = people().drop("id")
    frame.columns = names
    frame.write_csv(tmp_path / "in.csv")
    kinds = {"entity_id": "given_name", long + "a line": "address"}
    result = pgmatch.dedupe(tmp_path / "in.csv", database=database, name="odd", kinds=kinds)
    assert result.rows.columns == [*names, "pgmatch_entity_id", "entity_size", "match_score"]
    assert groups(result.rows["pgmatch_entity_id"]) == GROUPS
    assert pgmatch.export("odd", database=database).equals(result.rows)


def test_parquet_keeps_its_types_through_a_job(database, tmp_path):
    frame = people().with_columns(
        pl.col("id").cast(pl.Int64) + 2**53, pl.col("birth_date").str.to_date(), tags=pl.concat_list("city", "street")
    )
    frame.write_parquet(tmp_path / "in.parquet")
    result = pgmatch.dedupe(tmp_path / "in.parquet", database=database, out=tmp_path / "out.parquet")
    assert read(tmp_path / "out.parquet").drop(OURS).equals(frame)
    assert groups(result.rows["entity_id"]) == GROUPS


@pytest.mark.parametrize("count", [0, 1])
def test_a_tiny_file_is_no_error(database, count):
    result = pgmatch.dedupe(people().head(count), database=database)
    assert result.rows["entity_size"].to_list() == [1] * count


def test_an_unnamed_job_attaches_nothing_to_a_table(db, url):
    create_table(db)
    before, triggers = catalog(db), []

    def look(*_):
        triggers.extend(db.execute("SELECT tgname FROM pg_trigger WHERE tgrelid = 'customer'::regclass"))

    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    result = pgmatch.dedupe("customer", database=engine, exclude=["phone,CITY"], progress=look)
    assert result.rows["id"].to_list() == list(range(1, 46))
    assert groups(result.rows["entity_id"]) == GROUPS
    assert (result.left_out, triggers, catalog(db)) == (["phone", "city"], [], before)


def test_a_named_job_follows_its_table_until_it_is_dropped(database, db):
    db.execute('CREATE SCHEMA "2024 CRM"')
    create_table(db, table := '"2024 CRM"."Lead.List"', key="")
    db.execute(f"ALTER TABLE {table} ADD seen timestamptz DEFAULT now(), ADD PRIMARY KEY (seen, id)")
    db.execute(f"ALTER DATABASE {db.info.dbname} SET TimeZone = 'Asia/Tokyo'")
    before = catalog(db)
    assert groups(pgmatch.dedupe(table, database=database, name="leads").rows["entity_id"]) == GROUPS
    db.execute(f"DELETE FROM {table} WHERE id = 45")
    assert pgmatch.reconcile("leads", database=database).records == 44
    assert groups(pgmatch.export("leads", database=database)["entity_id"]) == GROUPS[:4]
    with pytest.raises(PgmatchError, match="A matcher named leads exists"):
        pgmatch.dedupe(table, database=database, name="leads")
    pgmatch.drop("leads", database=database)
    assert catalog(db) == before


def test_the_same_command_resumes_an_interrupted_load(database, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(session, "finish", interrupt)
        pgmatch.dedupe(people(), database=database, name="folk")
    with pytest.raises(PgmatchError, match="no result yet"):
        pgmatch.export("folk", database=database)
    with pytest.raises(PgmatchError, match="A matcher named folk exists"):
        pgmatch.dedupe(people().reverse(), database=database, name="folk")
    assert groups(pgmatch.dedupe(people(), database=database, name="folk").rows["entity_id"]) == GROUPS


def test_a_role_that_may_create_matches_a_view_that_it_may_read(db, new_role):
    create_table(db)
    analyst = new_role()
    db.execute(f"CREATE VIEW shown AS SELECT * FROM customer; GRANT SELECT ON shown TO {analyst.name}")
    db.execute("SELECT pgmatch.grant_access(%s, 'create'), pgmatch.grant_access(%s, 'work')", [analyst.name] * 2)
    assert groups(pgmatch.dedupe("shown", database=analyst.url, id="id").rows["entity_id"]) == GROUPS
    with pytest.raises(PgmatchError, match="permission denied for table customer"):
        pgmatch.dedupe("customer", database=analyst.url)


def test_bad_input_gets_one_message_and_leaves_nothing(database, db, tmp_path):
    create_table(db, "keyless", key="")
    people().write_csv(file := tmp_path / "in.csv")
    labels = pl.DataFrame({"left_id": ["001"], "right_id": ["999"], "label": [1]})
    before = catalog(db)
    for given, choices, message in [
        ("keyless", {}, "keyless has no primary key"),
        ("keyless", {"id": "city", "name": None}, "repeated or empty ids"),
        ("keyless", {"id": "city"}, "is not unique"),
        ("no such thing", {}, "no file or table named no such thing"),
        ("missing.csv", {}, "Cannot read missing.csv"),
        (file, {"id": "email"}, "records 1 and 41 have the same id"),
        (people().with_columns(pl.col("id").replace("003", " ")), {"id": "id"}, "record 3 has no id"),
        (file, {"columns": ["email,nmae"]}, "in.csv has no column 'nmae'. Its columns are: id, first_name"),
        (file, {"kinds": {"email": "colour"}}, "not a kind"),
        (file, {"options": {"speed": 11}}, "not an option"),
        (file, {"labels": labels}, "999"),
        (file, {"labels": labels.with_columns(label=pl.lit("maybe"))}, "Write 1, 0 or nothing"),
        (file, {"labels": labels.drop("label")}, "no column 'label'"),
        (pl.DataFrame({f"c{n}": ["twenty letters or so"] for n in range(600)}), {}, "more than PostgreSQL can store"),
        ([1, 2], {}, "not a list"),
        (file, {"out": file}, "is an input"),
    ]:
        with pytest.raises(PgmatchError, match=message):
            pgmatch.dedupe(given, database=database, **{"name": "kept"} | choices)
        assert catalog(db) == before


def test_preview_changes_nothing(database, db):
    create_table(db)
    db.execute("ALTER TABLE customer ADD created_at date DEFAULT now()")
    before = catalog(db)
    for given in ("customer", people()):
        preview = pgmatch.preview(given, database=database)
        kinds = {column.name: column.kind for column in preview.columns}
        assert (kinds["email"], kinds.get("created_at")) == ("email", None)
        assert (preview.rows, preview.sample.entities) == (45, 40)
        assert preview.seconds > 0 and preview.disk_bytes > 0
        assert catalog(db) == before
