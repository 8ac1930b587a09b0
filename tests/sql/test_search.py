import psycopg
import pytest
from psycopg.types.json import Jsonb

from tests.customers import misspelt, person


def search(customers, k=10, **record):
    return customers.rows("SELECT * FROM pgmatch.search('people', %s, %s)", Jsonb(record), k)


def test_a_partial_misspelt_record_finds_its_row(matched, db):
    first, last, *_ = misspelt(9)
    with db.transaction():
        db.execute("SET TRANSACTION READ ONLY")
        hits = search(matched, 3, first_name=first.upper(), last_name=last)
    assert hits[0][:3] == ("customer", "9", matched.entities()[9])
    assert len(hits) <= 3
    assert [hit[3] for hit in hits] == sorted((hit[3] for hit in hits), reverse=True)
    assert search(matched, phone=person(12)[3].replace("-", " "))[0][1] == "12"


def test_search_sees_writes_that_no_worker_has(matched, db):
    matched.insert(200, person(200))
    db.execute("DELETE FROM customer WHERE id = 9")
    assert search(matched, email=person(200)[4])[0][1:3] == ("200", matched.entities()[200])
    assert "9" not in [hit[1] for hit in search(matched, email=person(9)[4])]


def test_a_record_with_no_evidence_finds_nothing(matched):
    assert search(matched) == search(matched, email="n/a", phone=None) == []


def test_mistakes_are_named(matched):
    with pytest.raises(psycopg.Error, match="They are: first_name, last_name"):
        search(matched, nickname="Al")
    with pytest.raises(psycopg.Error, match="k cannot be 0"):
        search(matched, 0, first_name="Al")
