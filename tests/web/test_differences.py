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
        ("1980-03-04", "1980-04-03", "1980-[03-04]"),
        ("1/12/1980", "11/2/1980", "1[]/[1]2/1980"),
        ("Unit 12 Road 21", "Unit 21 Road 12", "Unit [12] Road [21]"),
        ("12.50", "1250", "12[.]50"),
        ("1250", "12.50", "12[]50"),
        ("-79.8295129", "-79.82898855099197", "-79.82[95129]"),
        ("40.4381", "40.43815", "40.4381[]"),
        ("-40", "40", "[-]40"),
        ("555.010.1234", "555-010-1234", "555.010.1234"),
        ("Jon", "John", "Jo[]n"),
        ("Oak Ltd", "Oak Child Care Ltd", "Oak[] Ltd"),
        ("8262669", "8266260", "826[26]6[9]"),
        ("Bora Bora", "Bora", "Bora [Bora]"),
        ('{"Oak St",Elm}', "{Elm,Oak St}", '{"Oak St",Elm}'),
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


@settings(derandomize=True, deadline=None)
@given(st.text("ab12", min_size=1), st.text("ab12", min_size=1))
def test_unequal_words_always_show_a_difference(value, other):
    assert any(differs for _, differs in marked(value, other)) == (value != other)
