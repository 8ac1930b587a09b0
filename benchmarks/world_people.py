"""Customer tables of six countries, with households and truth, and pgmatch's score on each.

    python benchmarks/world_people.py [COUNTRY ...] [--households N] [--out DIR]

Names, streets and towns come from Faker's locales. A household shares an address, often a phone, and surnames as its
culture hands them down. Some sons have their father's given name. A quarter of the people have further rows, with
typos, gaps, new contact details or a new address, and with their name written in another usual way.
"""

import argparse
import random
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl
from anyascii import anyascii
from faker import Faker

import pgmatch

FIELDS = ["given", "family", "born", "phone", "email", "street", "postcode", "town"]


@dataclass
class Person:
    given: str
    family: str
    male: bool
    middle: str = ""
    other_scripts: list[tuple[str, str]] = field(default_factory=list)  # each a given and a family name


class Culture:
    """`headings` are those of the `FIELDS`. With none for the family name, the first column holds the whole name."""

    locale, headings, date_format = "", "", "%d/%m/%Y"
    short_forms: tuple[tuple[str, str], ...] = ()

    def __init__(self, seed: int) -> None:
        self.rng, self.fake = random.Random(seed), Faker(self.locale)
        self.fake.seed_instance(seed)

    def given(self, male: bool) -> str:
        return self.fake.first_name_male() if male else self.fake.first_name_female()

    def adult(self, male: bool, husband: Person | None = None) -> Person:
        return Person(self.given(male), husband.family if husband else self.fake.last_name(), male)

    def child(self, male: bool, father: Person, mother: Person) -> Person:
        named_after = male and self.rng.random() < 0.15
        return Person(father.given if named_after else self.given(male), father.family, male)

    def respelt(self, person: Person) -> Person:
        return replace(person, given=anyascii(person.given), family=anyascii(person.family))

    def whole(self, person: Person) -> str:
        return " ".join(filter(None, [person.given, person.middle, person.family]))

    def street(self) -> str:
        return self.fake.street_address().strip()

    def shortened(self, text: str) -> str:
        for long, short in self.short_forms:
            text = text.replace(long, short)
        return text


class Spain(Culture):
    locale = "es_ES"
    headings = "nombre,apellidos,fecha_nacimiento,telefono,correo,direccion,codigo_postal,municipio"
    short_forms = (("Calle ", "C/ "), ("Avenida ", "Avda. "), ("Paseo ", "Pº "), ("María ", "Mª "), ("José", "Pepe"))

    def adult(self, male: bool, husband: Person | None = None) -> Person:
        return Person(self.given(male), f"{self.fake.last_name()} {self.fake.last_name()}", male)

    def child(self, male: bool, father: Person, mother: Person) -> Person:
        family = f"{father.family.split()[0]} {mother.family.split()[0]}"
        return replace(super().child(male, father, mother), family=family)

    def respelt(self, person: Person) -> Person:
        one_surname = replace(person, family=person.family.split()[0])
        return self.rng.choice(
            [one_surname, replace(person, given=self.shortened(person.given)), super().respelt(person)]
        )


class Brazil(Spain):
    locale, headings = "pt_BR", "nome,,data_nascimento,telefone,email,endereco,cep,cidade"
    short_forms = (("Rua ", "R. "), ("Avenida ", "Av. "), ("Travessa ", "Tv. "), ("José", "Zé"))

    def child(self, male: bool, father: Person, mother: Person) -> Person:
        if male and self.rng.random() < 0.15:
            return replace(father, family=f"{father.family} {self.rng.choice(['Filho', 'Júnior'])}")
        return Person(self.given(male), f"{mother.family.split()[-1]} {father.family.split()[-1]}", male)

    def respelt(self, person: Person) -> Person:
        shorter = replace(person, family=person.family.split(maxsplit=1)[-1])
        return self.rng.choice([shorter, replace(person, given=person.given.split()[0]), Culture.respelt(self, person)])


class Germany(Culture):
    locale, date_format = "de_DE", "%d.%m.%Y"
    headings = "Vorname,Nachname,Geburtsdatum,Telefon,E-Mail,Strasse,PLZ,Ort"
    short_forms = (("straße", "str."), ("Straße", "Str."))

    def respelt(self, person: Person) -> Person:
        plain = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})
        given = self.rng.choice([person.given, person.given.split("-")[0], f"Dr. {person.given}"])
        return replace(person, given=given.translate(plain), family=person.family.translate(plain))


class Russia(Culture):
    locale, date_format = "ru_RU", "%d.%m.%Y"
    headings = "ФИО,,Дата рождения,Телефон,Email,Адрес,Индекс,Город"
    short_forms = (("ул. ", "улица "), (", д. ", " "))

    def _person(self, male: bool, family: str) -> Person:
        middle = self.fake.middle_name_male() if male else self.fake.middle_name_female()
        return Person(self.given(male), family if male else f"{family}а", male, middle)

    def adult(self, male: bool, husband: Person | None = None) -> Person:
        return self._person(male, husband.family if husband else self.fake.last_name_male())

    def child(self, male: bool, father: Person, mother: Person) -> Person:
        patronymic = father.given.rstrip("айь") + ("ович" if male else "овна")
        given = super().child(male, father, mother).given
        return replace(self._person(male, father.family), given=given, middle=patronymic)

    def respelt(self, person: Person) -> Person:
        # As in a passport, which is not how pgmatch spells.
        passport = str.maketrans({"й": "i", "я": "ia", "ю": "iu", "Я": "Ia", "Ю": "Iu", "ь": ""})
        given, family = (anyascii(name.translate(passport)) for name in (person.given, person.family))
        return self.rng.choice([Person(given, family, person.male), replace(person, middle="")])

    def whole(self, person: Person) -> str:
        return super().whole(person) if person.given.isascii() else f"{person.family} {person.given} {person.middle}"


class India(Culture):
    locale, headings = "en_IN", "name,,dob,mobile,email,address,pincode,city"
    short_forms = ((" Road", " Rd"), (" Street", " St"))
    NAMES = (
        "राहुल Rahul,अमित Amit,संजय Sanjay,विजय Vijay,अनिल Anil,सुरेश Suresh,रमेश Ramesh,दीपक Deepak,मनोज Manoj,अशोक Ashok",
        "पूजा Pooja,प्रिया Priya,सुनीता Sunita,अंजलि Anjali,नेहा Neha,लक्ष्मी Laxmi,गीता Geeta,कविता Kavita,रेखा Rekha",
        "शर्मा Sharma,वर्मा Verma,गुप्ता Gupta,सिंह Singh,यादव Yadav,जोशी Joshi,पटेल Patel,मिश्रा Mishra,चौधरी Chaudhary",
    )

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.men, self.women, self.families = (
            {pair.split()[1]: pair.split()[0] for pair in names.split(",")} for names in self.NAMES
        )

    def given(self, male: bool) -> str:
        common = self.rng.choice(list(self.men if male else self.women))
        return common if self.rng.random() < 0.4 else super().given(male)

    def adult(self, male: bool, husband: Person | None = None) -> Person:
        family = self.rng.choice(list(self.families)) if self.rng.random() < 0.5 else self.fake.last_name()
        middle = "Kumar" if male and self.rng.random() < 0.3 else ""
        return Person(self.given(male), husband.family if husband else family, male, middle)

    def child(self, male: bool, father: Person, mother: Person) -> Person:
        return Person(self.given(male), father.family, male, father.given if self.rng.random() < 0.3 else "")

    def respelt(self, person: Person) -> Person:
        given, family = (self.men | self.women).get(person.given), self.families.get(person.family)
        if given and family:
            return Person(given, family, person.male)
        return replace(person, given=person.given.replace("ee", "i").replace("oo", "u"), middle=person.middle[:1])


class Japan(Culture):
    locale, date_format = "ja_JP", "%Y/%m/%d"
    headings = "氏名,,生年月日,電話番号,メール,住所,郵便番号,市区町村"
    short_forms = (("丁目", "-"), ("番", "-"), ("号", ""))

    def _person(self, male: bool, families: list[str]) -> Person:
        givens = self.fake.first_name_male_pair() if male else self.fake.first_name_female_pair()
        (given, family), *others = zip(givens, families, strict=True)
        return Person(given, family, male, other_scripts=others)

    def adult(self, male: bool, husband: Person | None = None) -> Person:
        inherited = husband and [husband.family, *(family for _, family in husband.other_scripts)]
        return self._person(male, inherited or self.fake.last_name_pair())

    def child(self, male: bool, father: Person, mother: Person) -> Person:
        return self.adult(male, father)

    def respelt(self, person: Person) -> Person:
        return Person(*self.rng.choice(person.other_scripts), person.male)

    def whole(self, person: Person) -> str:
        return super().whole(person) if person.given.isascii() else f"{person.family} {person.given}"

    def street(self) -> str:
        return self.fake.town() + self.fake.chome() + self.fake.ban() + self.fake.gou()


CULTURES = {culture.__name__.lower(): culture for culture in (Spain, Brazil, Germany, Russia, India, Japan)}


class Table:
    def __init__(self, culture: Culture, households: int) -> None:
        self.culture, self.rng, self.fake = culture, culture.rng, culture.fake
        self.towns = [self.fake.city() for _ in range(60)]
        self.rows: list[dict[str, str | int]] = []
        for _ in range(households):
            self._add_household()
        self.rng.shuffle(self.rows)

    def frame(self) -> pl.DataFrame:
        names = dict(zip(FIELDS, self.culture.headings.split(","), strict=True))
        rows = pl.DataFrame(self.rows).with_row_index("id")
        return rows.select("id", "entity", *(pl.col(own).alias(name) for own, name in names.items() if name))

    def _add_household(self) -> None:
        culture, rng, size = self.culture, self.rng, self.rng.choice([1, 1, 2, 2, 3, 4])
        members = [father := culture.adult(size > 1 or rng.random() < 0.5), mother := culture.adult(False, father)]
        while len(members) < size:
            child = culture.child(rng.random() < 0.5, father, mother)
            members += [child] * (child.given not in [each.given for each in members[1:]])
        home, landline, year = self._home(), self._phone(), rng.randrange(1940, 1975)
        for at, person in enumerate(members[:size]):
            born = self.fake.date_object().replace(
                day=rng.randrange(1, 29), year=year + rng.randrange(6) + 24 * (at > 1)
            )
            phone = landline if rng.random() < 0.4 else self._phone()
            details = home | {"born": born.strftime(culture.date_format), "phone": phone, "email": self._email()}
            entity = len(self.rows)
            self._add(entity, person, details)
            for _ in range(rng.choices([0, 1, 2], [75, 20, 5])[0]):
                self._add(entity, *self._copy(person, details))

    def _copy(self, person: Person, details: dict[str, str]) -> tuple[Person, dict[str, str]]:
        chance, details = self.rng.random, dict(details)
        person = self.culture.respelt(person) if chance() < 0.6 else person
        if chance() < 0.2:
            part = self.rng.choice(["given", "family"])
            person = replace(person, **{part: self._typo(getattr(person, part))})
        if chance() < 0.5:
            details["street"] = self.culture.shortened(details["street"])
        for share, changed in ((0.1, self._home()), (0.2, {"phone": self._phone()}), (0.25, {"email": self._email()})):
            details |= changed if chance() < share else {}
        return person, details

    def _add(self, entity: int, person: Person, details: dict[str, str]) -> None:
        parted = self.culture.headings.split(",")[1]
        gaps = {
            name: "" for name, share in (("born", 0.08), ("phone", 0.12), ("email", 0.2)) if self.rng.random() < share
        }
        given = person.given if parted else self.culture.whole(person).strip()
        self.rows.append({"entity": entity, "given": given, "family": person.family} | details | gaps)

    def _typo(self, name: str) -> str:
        at = self.rng.randrange(1, max(len(name) - 1, 2))
        return name if len(name) < 5 else name[:at] + self.rng.choice(["", name[at] * 2]) + name[at + 1 :]

    def _home(self) -> dict[str, str]:
        return {"street": self.culture.street(), "postcode": self.fake.postcode(), "town": self.rng.choice(self.towns)}

    def _phone(self) -> str:
        return f"0{self.rng.randrange(6 * 10**8, 10**9)}"

    def _email(self) -> str:
        return f"{self.fake.user_name()}{self.rng.randrange(1000)}@{self.fake.free_email_domain()}"


def pairs_within(*columns: pl.Series) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(zip(*columns, strict=True)).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("countries", nargs="*", help=", ".join(CULTURES))
    parser.add_argument("--households", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, help="a folder for each table with its truth and its result")
    arguments = parser.parse_args()
    for country in arguments.countries or CULTURES:
        table = Table(CULTURES[country](arguments.seed), arguments.households).frame()
        started = time.monotonic()
        found = pgmatch.dedupe(table.drop("entity")).rows["entity_id"]
        seconds, truth = time.monotonic() - started, table["entity"]
        right, made, wanted = pairs_within(found, truth), pairs_within(found), pairs_within(truth)
        print(
            f"{country:8} {len(table):6} rows  F1 {200 * right / (made + wanted):.1f}"
            f"  precision {100 * right / max(made, 1):.1f}  recall {100 * right / wanted:.1f}  {seconds:.0f} s"
        )
        if arguments.out:
            table.with_columns(found=found).write_csv(arguments.out / f"{country}.csv")


if __name__ == "__main__":
    main()
