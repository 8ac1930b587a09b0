"""What a column's heading suggests. Only inference, in SQL, reads headings.

Headings are grouped in topics, which stand in the kinds' files and in headings.toml. A topic has:

- `terms`: its English terms. Each language adds its own. A term is a word of the heading, or adjacent words joined.
  One that starts with "=" must be the whole heading.
- `rank`: where a heading has terms of several topics, the lowest rank wins. So email_status is a category,
  company_phone a phone and company_name an organisation.
- `hint`: what inference is told, if that is not the topic's name. A hint is a kind, a reason to leave the column
  out, or a clue that the values settle.
"""

from pgmatch.domain import languages, storage
from pgmatch.domain.kinds import kinds


def hints() -> dict[str, tuple[int, str]]:
    """The rank and the hint of each term."""
    topics: dict[str, storage.Data] = storage.read("headings.toml")["headings"]
    for kind in kinds().values():
        topics |= kind.headings
    translations = languages.groups("headings")
    storage.check_known(translations, topics, "topic of headings", "A language")
    return {
        term: (topic["rank"], topic.get("hint", name))
        for name, topic in topics.items()
        for term in (*storage.words(topic["terms"]), *translations.get(name, ()))
    }
