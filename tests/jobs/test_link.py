import random
from itertools import islice

import polars as pl
import pytest

import pgmatch
from examples.make_customers import households
from pgmatch import PgmatchError
from pgmatch.jobs import likeness, rows
from pgmatch.jobs.likeness import Column
from tests.people import create_table, people
from tests.tables import PEOPLE, PRODUCTS, Maker


def test_a_table_links_with_a_file_whose_columns_are_named_otherwise(database, db):
    create_table(db)
    db.execute("DELETE FROM customer WHERE id > 30")
    right = people()[24:40].reverse().rename({"id": "ref", "email": "mail", "last_name": "LAST_NAME"})
    result = pgmatch.link("customer", right, database=database, name="both", right_id="ref", mapping={"mail": "email"})
    links = result.rows
    assert links.select("left_id", "right_id").rows() == [(str(n), f"{n:03}") for n in range(25, 31)]
    assert links.columns[:4] == ["left_id", "right_id", "score", "left_first_name"]
    assert links["left_email"].equals(links["right_mail"]) and links["right_ref"].equals(links["right_id"])
    assert pgmatch.export("both", database=database).equals(links)
    mapped = {field["column_name"] for field in pgmatch.status("both", database=database)[0]["fields"]}
    assert {"mail", "LAST_NAME"} <= mapped

    assert pgmatch.export("both", database=database, sources=["right"])["ref"].equals(right["ref"])
    asked = pgmatch.questions("both", 5, database=database)
    assert asked["right_id"].is_in(right["ref"].to_list()).all() and "left_source" not in asked.columns


@pytest.mark.parametrize("shared", [0, 200])
def test_other_colours_of_a_product_are_not_linked_however_little_two_lists_share(database, shared):
    maker = Maker(2)
    products = pl.DataFrame(maker.sample(maker.products(1500), 1200), list(PRODUCTS), orient="row").with_row_index("id")
    links = pgmatch.link(products[: 600 + shared], products[600:], database=database, id="id").rows
    assert links["left_id"].equals(links["right_id"]) and len(links) == shared


def test_several_columns_are_joined_to_face_one(database, db):
    create_table(db)
    db.execute("DELETE FROM customer WHERE id > 40")
    listed = people()[:40].select("id", "email", name=pl.col("last_name") + ", " + pl.col("first_name"))
    mapping = {"last_name": "name", "first_name": "name"}
    result = pgmatch.link(listed, "customer", database=database, name="both", mapping=mapping)
    assert result.rows.select("left_id", "right_id").cast(pl.Int64).rows() == [(n, n) for n in range(1, 41)]
    db.execute("ALTER TABLE customer RENAME first_name TO given")
    pgmatch.reconcile("both", database=database)
    db.execute("SELECT pgmatch.set_columns('both', '{name}')")
    [(record,)] = db.execute("SELECT record FROM pgmatch.source_rows('both', 'customer', '{1}')")
    assert record == {"name": " ".join(people().select("first_name", "last_name").row(0))}


@pytest.mark.parametrize("turned", [False, True])
def test_a_whole_name_faces_a_split_one_with_no_mapping(database, turned):
    parted = pl.DataFrame(Maker(3).people(200), list(PEOPLE), orient="row").with_row_index("id")
    parted = parted.select("id", "street", "postcode", first_name="given", last_name="family")
    whole = parted.select("id", "street", "postcode", full_name=pl.col("first_name") + " " + pl.col("last_name"))
    links = pgmatch.link(*[parted[::2], whole[::3]][:: -1 if turned else 1], database=database).rows
    assert links.select("left_id", "right_id").cast(pl.Int64).rows() == [(n, n) for n in range(0, 200, 6)]


@pytest.mark.parametrize("shared", [60, 0])
def test_columns_are_paired_by_kind_and_values_and_lookalikes_are_not(database, caplog, shared):
    rng = random.Random(0)

    def with_noise(frame):
        days = [f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}" for _ in range(frame.height)]
        tiers, counts = rng.choices(["gold", "basic"], k=frame.height), rng.choices(range(40), k=frame.height)
        return frame.with_columns(renewal=pl.Series(days), tier=pl.Series(tiers), visits=pl.Series(counts))

    folk = pl.DataFrame(list(islice(households(rng), 260))).with_row_index("id")
    names = {"first_name": "forename", "last_name": "surname", "email": "contact", "phone": "mobile", "street": "line1"}
    names |= {"city": "town", "postcode": "zip", "birth_date": "dob"}
    right = with_noise(folk[160 - shared :]).rename(names | {"renewal": "ordered", "tier": "plan", "visits": "items"})
    right = right.with_columns(pl.col("dob").str.to_date().dt.strftime("%d/%m/%Y"), pl.col("town").str.to_uppercase())
    links = pgmatch.link(with_noise(folk[:160]), right.reverse(), database=database, name="both").rows
    fields = pgmatch.status("both", database=database)[0]["fields"]
    assert {field["field"]: field["column_name"] for field in fields if field["source"] == "right"} == names
    assert "mobile=phone" in caplog.text and "ordered, plan, items" in caplog.text
    assert links["left_id"].equals(links["right_id"]) and len(links) == shared


def test_rows_that_match_tell_which_of_two_like_columns_is_meant():
    rng = random.Random(1)
    emails, homes, works, ordered = ([f"{rng.randrange(n)}" for _ in range(80)] for n in (10**9, 10**9, 10**9, 30))
    left = [Column("email", "email", None, emails), Column("phone", "phone", None, homes)]
    left += [Column("joined", "date", None, ordered)]
    right = [Column("mail", "email", None, emails), Column("tel_1", "phone", None, works)]
    right += [Column("tel_2", "phone", None, homes), Column("paid", "date", None, ordered[::-1])]
    right += [Column("since", "date", None, ordered)]
    assert likeness.pair(left, right, {}) == {"mail": "email", "tel_2": "phone", "since": "joined"}


def test_an_empty_side_gives_no_links(database):
    result = pgmatch.link(people(), people().with_columns(extra=1).clear(), database=database, exclude=["extra"])
    assert (result.rows.height, result.rows.columns[:3]) == (0, ["left_id", "right_id", "score"])


def test_inputs_with_no_column_in_common_ask_for_a_mapping(database):
    with pytest.raises(PgmatchError, match="--map"):
        pgmatch.link(people(), pl.DataFrame({"title": ["Oak stool"]}), database=database)
    assert pgmatch.status(database=database) == []


def test_a_pair_joined_through_other_rows_gets_the_weaker_best_score():
    left = pl.DataFrame({"id": ["a", "b"], "entity_id": [1, 1], "match_score": [0.9, 0.7]})
    right = pl.DataFrame({"id": ["x", "y"], "entity_id": [1, 2], "match_score": [0.95, 0.8]})
    edges = pl.DataFrame({"left_id": ["a", "a"], "right_id": ["x", "y"], "score": [0.85, 0.1]})
    assert rows.links(left, right, edges).rows() == [("a", "x", 0.85), ("b", "x", 0.7)]
