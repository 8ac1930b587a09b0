"""The SQL phone parser beside the phonenumbers library, on its example numbers for every region."""

import phonenumbers
import pytest
from phonenumbers import PhoneNumberFormat as Format, PhoneNumberType as Type

# Where the two differ, and why.
LIKE_FILLER = {"AT", "CI", "FR", "MY", "PL"}  # the example is 123456789 or the like, which is no evidence
TOO_SHORT = {"NU", "TA", "TK"}  # four digits
LOSE_A_LEADING_ONE = {"CN", "DE"}  # eleven digits pass for a North American number, however they are written
KNOWN = LIKE_FILLER | TOO_SHORT | LOSE_A_LEADING_ONE
# These dial more than a 0 before the number, which SQL cannot take off without knowing the country.
OTHER_TRUNK_PREFIX = {"AR", "BY", "HU", "TM"}


def disagreeing(db, form):
    """The regions with an example that, written in this form, is not reduced to its national number."""
    examples = [
        (region, phonenumbers.format_number(number, form), str(number.national_number))
        for region in sorted(phonenumbers.SUPPORTED_REGIONS)
        for type_ in (Type.FIXED_LINE, Type.MOBILE)
        if (number := phonenumbers.example_number_for_type(region, type_))
    ]
    assert len(examples) > 400
    query = """
        SELECT region FROM unnest(%s::text[], %s::text[], %s::text[]) AS example (region, written, national_number)
        WHERE pgmatch.normalise(written, 'phone') IS DISTINCT FROM national_number
    """
    return {region for (region,) in db.execute(query, list(map(list, zip(*examples, strict=True))))}


@pytest.mark.parametrize("form", [Format.E164, Format.INTERNATIONAL, Format.RFC3966])
def test_a_number_with_its_country_code_becomes_the_national_number(db, form):
    assert disagreeing(db, form) <= KNOWN


def test_so_does_a_number_as_it_is_dialled_at_home(db):
    assert disagreeing(db, Format.NATIONAL) <= KNOWN | OTHER_TRUNK_PREFIX
