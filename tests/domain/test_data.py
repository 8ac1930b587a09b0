"""The data files, and what SQL makes of them."""

import pytest
from psycopg.types.json import Jsonb

from pgmatch.domain import languages, storage
from pgmatch.domain.entities import entity_types
from pgmatch.domain.kinds import kinds
from pgmatch.worker.matcher import Matcher


def test_every_word_is_written_as_normalisation_leaves_it(db):
    lists = languages.LISTS.keys() - {"placeholder_mailboxes", "numbered_mailboxes", "placeholders"}
    words = {word for key in lists for word in languages.words(key)}
    words |= {word for key in ("titles", "street_words", "spellings", "choices") for word in languages.group_of(key)}
    query = "SELECT word FROM unnest(%s::text[]) word WHERE pgmatch._normalise_words(word, true) IS DISTINCT FROM word"
    assert db.execute(query, [sorted(words)]).fetchall() == []


def test_every_placeholder_is_no_evidence(db):
    query = "SELECT word FROM unnest(%s::text[]) word WHERE pgmatch.normalise(upper(word), 'short_text') IS NOT NULL"
    assert db.execute(query, [list(languages.words("placeholders"))]).fetchall() == []


def test_no_term_of_a_heading_is_in_two_topics():
    topics = storage.read("headings.toml")["headings"]
    for kind in kinds().values():
        assert not topics.keys() & kind.headings.keys()
        topics |= kind.headings
    translations = languages.groups("headings")
    terms = [term for name, topic in topics.items() for term in {*topic["terms"].split(), *translations.get(name, ())}]
    assert len(terms) == len(set(terms))


@pytest.mark.parametrize("name", entity_types())
def test_an_entity_type_starts_with_its_matches_and_has_a_row_for_every_field(name):
    classes = entity_types()[name].classes
    assert classes[0].matching
    assert not any(each.matching for each in classes[2:])
    assert {each.rows[-1].fields for each in classes} == {("*",)}


def test_the_database_knows_which_data_it_was_installed_with(db):
    assert db.execute("SELECT pgmatch._domain_version()").fetchone() == (storage.version(),)


def test_a_build_gives_each_field_the_roles_that_its_heading_suggests_and_its_kind_allows(db):
    expected = {
        "productname": ("short_text", ("name",)),
        "Größe": ("category", ("variant",)),
        "store_city": ("short_text", ("changing", "town")),
        "Tax ID": ("identifier", ("registry",)),
        "vat": ("number", ()),
        "releaseYear": ("number", ("year",)),
        "suffix": ("category", ("generation",)),
        "first_owner": ("short_text", ()),
        "ethnicity": ("category", ()),
    }
    db.execute("CREATE TABLE item (id int PRIMARY KEY, {})".format(", ".join(f'"{name}" text' for name in expected)))
    chosen = Jsonb({"kinds": {name: kind for name, (kind, _) in expected.items()}})
    db.execute("SELECT pgmatch.create_matcher('items', 'item', options => %s)", [chosen])
    assert {field.name: (field.kind, field.roles) for field in Matcher.named(db, "items").fields} == expected
