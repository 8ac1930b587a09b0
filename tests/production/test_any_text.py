"""The trigger takes any Unicode, in values, keys and the names of tables and columns."""

from hypothesis import HealthCheck, given, settings, strategies as st
from psycopg import sql

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("%'\"\\$.{},: "), max_size=30)
# The prefix keeps clear of system columns, and 15 characters fit in PostgreSQL's 63 bytes.
NAMES = st.lists(TEXT.map(lambda text: "n" + text[:15]), min_size=4, max_size=4, unique=True)


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(names=NAMES, rows=st.dictionaries(TEXT, st.tuples(TEXT, TEXT), min_size=1, max_size=6))
def test_every_write_is_guarded_and_queued_under_its_own_key(db, names, rows):
    table, key, one, other = map(sql.Identifier, names)
    with db.transaction(force_rollback=True):
        db.execute(sql.SQL("CREATE TABLE {} ({} text PRIMARY KEY, {} text, {} text)").format(table, key, one, other))
        db.execute("SELECT pgmatch.create_matcher('any', %s, %s)", [table.as_string(), names[2:]])
        for row_key, values in rows.items():
            db.execute(sql.SQL("INSERT INTO {} VALUES ({}, {}, {})").format(table, row_key, *values))
        [(schema,)] = db.execute("SELECT pgmatch._schema(id) FROM pgmatch._matcher")
        # Only the guard fills in `build`, so no write fell back to plain queueing.
        assert {found for (found,) in db.execute(f"SELECT key FROM {schema}.queue WHERE build IS NOT NULL")} == set(
            rows
        )

        gone, *kept = rows
        db.execute(sql.SQL("DELETE FROM {} WHERE {} = {}").format(table, key, gone))
        db.execute(sql.SQL("UPDATE {0} SET {1} = {2} || 'x'").format(table, one, other))
        assert {found for (found,) in db.execute("SELECT id FROM pgmatch.any_entities")} == set(kept)
        assert db.execute("TABLE pgmatch._request").fetchall() == []
