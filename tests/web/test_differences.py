import pytest
from hypothesis import given, settings, strategies as st

from pgmatch.web.differences import marked


@pytest.mark.parametrize(
    ("value", "other", "shown"),
    [
        ("Kathryn Roth", "Kathrin Roth", "Kathr[y]n Roth"),
        ("ROTH, Jana", "jana roth", "ROTH, Jana"),
        ("555-0101", "(555) 0101", "555-0101"),
        ("Lake Shore", "lakeshore", "Lake Shore"),
        ("Larch Fund 12", "Larch Fund 13", "Larch Fund [12]"),
        ("Oak Child Care Ltd", "Oak Ltd", "Oak [Child Care] Ltd"),
        ("青松书店", "青松书馆", "青松书[店]"),
        ("Roth", None, "Roth"),
    ],
)
def test_only_what_differs_is_marked(value, other, shown):
    assert "".join(f"[{piece}]" if differs else piece for piece, differs in marked(value, other)) == shown


@settings(derandomize=True, deadline=None)
@given(st.text("aAbİßΣ .-\n<"), st.text("aAbİßΣ .-\n<"))
def test_the_pieces_are_the_value(value, other):
    assert "".join(piece for piece, _ in marked(value, other)) == value
    assert marked(value, value) == [(value, False)]
