"""Writes an invented customer list with the usual faults: people entered twice, typos, gaps, and relatives.

python examples/make_customers.py customers.csv [ROWS]
"""

import csv
import random
import sys
from collections.abc import Iterator
from datetime import date, timedelta

GIVEN = """Ada Aisha Alan Amara Andrés Anika Arjun Beatriz Bruno Camille Carmen Chen Chloé Dara Dmitri Elena Emeka Erin
Farah Felix Fiona Gareth Grace Hana Hassan Helen Hugo Imani Ingrid Isaac Ivo Jana Javier Jonas Kavya Keiko Kofi Lars
Leila Lucas Maya Mei Miriam Nadia Naveen Noah Olga Omar Oscar Paula Priya Rafael Rosa Ruth Sanjay Simone Sofia Tariq
Tessa Uma Vera Wanda Xavier Yara Yusuf Zoë"""
SHORT = {
    "Alexander": "Alex", "Benjamin": "Ben", "Catherine": "Kate", "Christopher": "Chris", "Daniel": "Dan",
    "Elizabeth": "Liz", "James": "Jim", "Jennifer": "Jenny", "Margaret": "Maggie", "Michael": "Mike",
    "Robert": "Bob", "Samuel": "Sam", "Susan": "Sue", "Thomas": "Tom", "William": "Bill",
}  # fmt: skip
COMMON = "Smith Jones Brown García Nguyen Patel Kim Müller O'Brien Okafor Rossi Novak Cohen Silva Khan Tanaka"
STEMS = "Ash Black Brad Brook Cald Crom Dal Fair Gold Hal Hart Kings Lang Mar Nor Oak Pem Red Stan Thorn Wake Whit"
ENDINGS = "berg bridge bury by combe croft dale field ford ham hurst ley man more son stead ton well wick wood"
STREETS = "Alder Bakery Birch Canal Chapel Cherry Ferry Garden Harbor Juniper Larch Maple Market Meadow Mill Orchard"
WAYS = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Lane": "Ln", "Drive": "Dr", "Court": "Ct"}
CITIES = "Ashford Bayview Clearwater Dunmore Eastlake Fairhaven Glenrock Highmoor Ironbridge Kingsport Lakemont"
DOMAINS = ["example.com", "example.net", "example.org", "mail.test", "post.test"]

Row = dict[str, str]


def households(rng: random.Random) -> Iterator[Row]:
    """Relatives share a surname, an address and often a phone, and must stay apart."""
    while True:
        rare = rng.choice(STEMS.split()) + rng.choice(ENDINGS.split())
        surname = rng.choice(COMMON.split()) if rng.random() < 0.25 else rare
        street = f"{rng.randint(1, 480)} {rng.choice(STREETS.split())} {rng.choice(list(WAYS))}"
        number, city = rng.choice(list(enumerate(CITIES.split())))
        postcode, home_phone = f"{4100 + 731 * number + rng.randrange(12):05}", phone(rng)
        for name in rng.sample([*GIVEN.split(), *SHORT], rng.choice([1, 1, 1, 2, 2, 3])):
            login = "".join(filter(str.isascii, f"{name}.{surname}".lower().replace("'", "")))
            yield {
                "first_name": name,
                "last_name": surname,
                "email": f"{login}{rng.randrange(100)}@{rng.choice(DOMAINS)}",
                "phone": home_phone if rng.random() < 0.4 else phone(rng),
                "street": street,
                "city": city,
                "postcode": postcode,
                "birth_date": str(date(1940, 1, 1) + timedelta(rng.randrange(24_000))),
            }


def phone(rng: random.Random) -> str:
    return f"{rng.randint(201, 989)}-555-{rng.randrange(10_000):04}"


def entered_again(person: Row, rng: random.Random) -> Row:
    def typo(text: str) -> str:
        at = rng.randrange(1, len(text) - 1)
        return text[:at] + rng.choice(["", text[at] * 2, rng.choice("aeinrst")]) + text[at + 1 :]

    street, way = person["street"].rsplit(" ", 1)
    faults = {
        "first_name": [SHORT.get(person["first_name"]) or typo(person["first_name"]), person["first_name"][0] + "."],
        "last_name": [typo(person["last_name"]), person["last_name"].upper()],
        "email": ["", person["email"].upper(), person["email"].split("@")[0] + "@work.test"],
        "phone": ["n/a", "+1 ({}) {} {}".format(*person["phone"].split("-")), phone(rng)],
        "street": [f"{street} {WAYS[way]}.", f"{typo(street)} {way}"],
        "postcode": [""],
        "birth_date": [""],
    }
    return person | {column: rng.choice(faults[column]) for column in rng.sample(list(faults), rng.randint(2, 4))}


def customers(count: int, seed: int = 0) -> list[tuple[int, Row]]:
    """Shuffled rows, each with the number of the person that it describes."""
    rng, rows = random.Random(seed), []
    for number, person in enumerate(households(rng)):
        if len(rows) >= count:
            break
        copies = rng.choices([0, 1, 2], [82, 15, 3])[0]
        rows += [(number, row) for row in [person, *(entered_again(person, rng) for _ in range(copies))]]
    return [(number, {"id": str(id), **row}) for id, (number, row) in enumerate(rng.sample(rows, count), start=1)]


if __name__ == "__main__":
    people, records = zip(*customers(int(sys.argv[2]) if sys.argv[2:] else 5000), strict=True)
    with open(sys.argv[1], "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)
    print(f"Wrote {len(records):,} rows about {len(set(people)):,} people to {sys.argv[1]}.")
