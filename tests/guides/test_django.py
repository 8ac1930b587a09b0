"""docs/django.md, with the real Django."""

from psycopg.conninfo import conninfo_to_dict

from pgmatch.worker.service import run_once
from tests.guides.project import Project

MIGRATION = "shop/migrations/0002_match_customers.py"
SETTINGS = """
INSTALLED_APPS = ["shop"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {{"default": {{"ENGINE": "django.db.backends.postgresql", "NAME": {name!r}, "OPTIONS": {options!r}}}}}
"""
START = """
import django
django.setup()
from django.core.management import call_command
from shop.forms import SignUpForm
from shop.merging import merge_into
from shop.models import Customer, Order
from shop.search import did_you_mean
"""
SIGNING_UP = """
def jana(last_name, **more):
    typed = {"first_name": "Jana", "email": "jana.roth@example.com", "birth_date": "1961-04-09"}
    form = SignUpForm(typed | more | {"last_name": last_name})
    assert form.is_valid()
    return form.save_unless_duplicate(), form.non_field_errors()

call_command("migrate")
first, _ = jana("Roth")
wendell = Customer.objects.create(first_name="Wendell", last_name="Okoye")
assert jana("Roht") == (None, ["You seem to have an account already."])
assert did_you_mean(first_name="Wendel", last_name="Okoye")[0] == wendell
second, _ = jana("Roht", confirmed_new=True)
Order.objects.create(customer=second)
"""
MERGING = """
first = Customer.objects.get(last_name="Roth")
assert Customer.objects.filter(entity__entity_id=first.entity.entity_id).count() == 2
merge_into(first)
assert Order.objects.get().customer == first
call_command("migrate", "shop", "0001")
"""


def test_the_guide_works(db, database, url, tmp_path):
    project = Project("django.md", tmp_path, DJANGO_SETTINGS_MODULE="settings")
    options = conninfo_to_dict(url)
    project.write("settings.py", SETTINGS.format(name=options.pop("dbname"), options=options))
    for path in project.files.keys() - {MIGRATION}:
        project.write(path)
    project.write("shop/__init__.py", "")
    project.python("-m", "django", "makemigrations", "shop")
    project.write(MIGRATION)
    project.python("-c", START + SIGNING_UP)
    db.execute("SELECT pgmatch.decide('customers', id, duplicate_of, true) FROM pgmatch.customers_flags")
    run_once(database)
    project.python("-c", START + MERGING)
    assert db.execute("TABLE pgmatch.status").fetchall() == []
