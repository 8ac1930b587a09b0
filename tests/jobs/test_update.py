import polars as pl
import pytest
from hypothesis import given, settings, strategies as st

import pgmatch
from pgmatch import PgmatchError
from pgmatch.jobs.updating import merges_and_splits
from tests.people import catalog, create_table, people


def edited(frame, id, **values):
    return frame.with_columns(
        pl.when(pl.col("id") == id).then(pl.lit(value)).otherwise(name).alias(name) for name, value in values.items()
    )


def without(frame, *ids):
    return frame.filter(~pl.col("id").is_in(ids))


@pytest.mark.parametrize("has_ids", [True, False])
def test_ids_and_decisions_outlast_edits_and_absences(database, db, has_ids):
    def run(frame):
        given = frame if has_ids else frame.drop("id")
        result = pgmatch.dedupe(given, database=database, name="nightly", update=True)
        assert result.rows.select(given.columns).equals(given)
        exported = pgmatch.export("nightly", database=database)
        assert sorted(map(str, exported.select(result.rows.columns).rows())) == sorted(map(str, result.rows.rows()))
        return dict(zip(frame["id"], result.rows["entity_id"], strict=True)), result.update

    untouched, first = catalog(db), people().with_columns(updated_at=pl.lit("2024-01-01"))
    _, update = run(first)
    assert update is None
    for ids, same in ((["010", "011"], True), (["012", "013"], True), (["001", "041"], False)):
        keys = ids if has_ids else [id.lstrip("0") for id in ids]
        db.execute("SELECT pgmatch.decide('nightly', %s, %s, %s)", [*keys, same])
    before, update = run(first)
    assert (update.files[0][1:], update.merged, update.split) == ((0, 0, 0, 45), 0, 0)
    assert before["010"] == before["011"] and before["001"] != before["041"]

    row = first.row(9, named=True)
    today = edited(without(first, "012"), "010", last_name=row["last_name"] + "e", phone="555 010 7788")
    today = edited(edited(today, "020", updated_at="2024-02-02"), "041", city=None)
    today = pl.concat([today, first[29].with_columns(id=pl.lit("046"))]).reverse()
    after, update = run(today.select(reversed(today.columns)))
    assert (update.files[0][1:], update.merged, update.split) == ((1, 3, 1, 41), 0, 0)
    assert after.pop("046") == before["030"]
    assert after == {id: entity for id, entity in before.items() if id != "012"}

    assert run(first)[0] == before
    pgmatch.drop("nightly", database=database)
    assert catalog(db) == untouched


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_stranger_in_a_rows_place_gets_none_of_its_decisions(database, db, has_ids):
    def run(frame):
        return pgmatch.dedupe(frame if has_ids else frame.drop("id"), database=database, name="kept", update=True)

    first = people().with_columns(pl.col("id").cast(pl.Int64))[:39]
    run(first)
    db.execute("SELECT pgmatch.decide('kept', '10', '11', true)")
    stranger = people()[39].with_columns(id=pl.lit(10, pl.Int64))
    relative = first[19].with_columns(
        first_name=pl.lit("Gwendolyn"), birth_date=pl.lit("1931-07-02"), email=pl.lit("gwen@example.org")
    )
    copy = first[0].with_columns(id=pl.lit(30, pl.Int64))
    result = run(pl.concat([first[:9], stranger, first[10:19], relative, first[20:29], copy, first[30:]]))
    assert result.rows["entity_size"].to_list() == [2] + [1] * 28 + [2] + [1] * 9
    counts = (result.update.files[0][1:], result.update.merged, result.update.split)
    assert counts == (((0, 3, 0, 36), 1, 1) if has_ids else ((3, 0, 3, 36), 0, 0))


def test_another_file_is_refused_and_changes_nothing(database, db):
    create_table(db)
    first = people()
    kept = pgmatch.dedupe(first[:20], database=database, name="kept", exclude=["city"]).rows
    for today, choices, message in [
        (first.rename({"phone": "mobile"}), {}, "it lacks 'phone', and also has 'mobile'"),
        (first[:9], {}, "lacks 11 of the 20"),
        (first[20:40].with_columns(id=first["id"][:20]), {}, "lacks 20 of the 20"),
        (first[12:13].vstack(first[:12]).vstack(first[13:20]).with_columns(id=first["id"][:20]), {}, "only numbers"),
        (first[:20].vstack(first[3]), {}, "records 4 and 21 have the same id"),
        (first, {"id": "email"}, "knows these rows by the column 'id'"),
        (first, {"threshold": 0.9}, "has threshold set to null"),
        (first, {"exclude": ["phone"]}, r'has exclude set to \["city"\]'),
        (first, {"labels": pl.DataFrame({"left_id": ["001"], "right_id": ["999"], "label": [1]})}, "999"),
        ("customer", {}, "has a file there"),
        (first, {"name": None}, "Name the matcher"),
        (first, {"update": False}, "Add --update"),
    ]:
        with pytest.raises(PgmatchError, match=message):
            pgmatch.dedupe(today, database=database, **{"name": "kept", "update": True} | choices)
        assert pgmatch.export("kept", database=database).equals(kept)
    result = pgmatch.dedupe(first[:9], database=database, name="kept", update=True, force=True, exclude=["city"])
    assert result.rows.equals(kept[:9])


def test_a_link_of_a_table_and_a_file_with_no_ids_keeps_its_numbers(database, db):
    def run(right, **choices):
        choices = {"name": "both", "update": True, "mapping": {'50% "mail"': "email"}} | choices
        return pgmatch.link("customer", right.drop("id").rename({"email": '50% "mail"'}), database=database, **choices)

    create_table(db)
    db.execute("DELETE FROM customer WHERE id > 40")
    run(people()[:20])
    result = run(edited(people()[1:21], "005", phone="555 010 7788").reverse())
    assert result.rows.select("left_id", "right_id").rows() == [(str(n), str(n)) for n in range(2, 22)]
    assert [changes[1:] for changes in result.update.files] == [(1, 1, 1, 18)]
    with pytest.raises(PgmatchError, match="faces city"):
        run(people()[:20], mapping={"street": "city"})


def test_a_list_and_its_reference_are_updated_together_or_not_at_all(database):
    def run(listed, reference):
        result = pgmatch.match(listed, reference, database=database, name="master", update=True, alias_of="listing")
        return result.rows["reference_id"].fillna("").to_dict(), [changes[1:] for changes in result.update.files]

    folk = people()[:40]
    listed, reference = folk[25:35].to_pandas().set_index("id"), folk.rename({"id": "listing"})
    pgmatch.match(listed, reference[:30], database=database, name="master", update=True, alias_of="listing")
    with pytest.raises(PgmatchError, match="Most rows are gone"):
        run(listed[2:], reference[:5])
    found, counts = run(listed[1:], reference[:32].filter(pl.col("listing") != "028"))
    assert found == {id: id if id <= "032" and id != "028" else "" for id in listed.index[1:]}
    assert counts == [(0, 0, 1, 9), (2, 0, 1, 29)]
    result = pgmatch.match(listed, database=database, name="master", update=True)
    assert (result.outcomes["match"], result.update.files[0].added) == (6, 1)
    assert "1 added" in result._repr_html_()


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(*[st.none() | st.integers(1, 4)] * 2), max_size=8))
def test_merges_and_splits_count_the_parts_of_entities(rows):
    named = [(old or f"own {at}", new or f"own {at}") for at, (old, new) in enumerate(rows)]
    merged = sum(len({old for old, new in named if new == entity}) - 1 for entity in {new for _, new in named})
    split = sum(len({new for old, new in named if old == entity}) > 1 for entity in {old for old, _ in named})
    assert merges_and_splits(*pl.DataFrame(rows, {"a": pl.Int64, "b": pl.Int64}, orient="row")) == (merged, split)
