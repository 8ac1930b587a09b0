"""docs/sqlalchemy.md, with the real Alembic and SQLAlchemy."""

from tests.guides.project import Project

ENV = """
import os
from alembic import context
from sqlalchemy import create_engine
from shop.alembic_options import include_name
from shop.models import Base

with create_engine(os.environ["SHOP_URL"]).begin() as connection:
    context.configure(connection, target_metadata=Base.metadata, include_schemas=True, include_name=include_name)
    context.run_migrations()
"""
FIRST_REVISION = """
from alembic import op
from shop.models import Base

revision, down_revision = "customers", None

def upgrade():
    Base.metadata.create_all(op.get_bind())
"""
APPLICATION = """
import os
from datetime import date
from alembic.config import main as alembic
from sqlalchemy import create_engine, text
from sqlalchemy.orm import Session
from shop.models import Customer
from shop.search import did_you_mean
from shop.signup import AlreadyRegistered, sign_up

def jana(last_name):
    return Customer(first_name="Jana", last_name=last_name, email="jana.roth@example.com", birth_date=date(1961, 4, 9))

alembic(["upgrade", "head"])
alembic(["check"])
with Session(create_engine(os.environ["SHOP_URL"])) as session:
    sign_up(session, jana("Roth"))
    sign_up(session, Customer(first_name="Wendell", last_name="Okoye"))
    try:
        sign_up(session, jana("Roht"))
        raise SystemExit("the duplicate was let in")
    except AlreadyRegistered as error:
        assert error.customer_id == "1"
    assert did_you_mean(session, first_name="Wendel", last_name="Okoye")[0].id == 2
    sign_up(session, jana("Roht"), confirmed_new=True)
    assert session.scalar(text("SELECT count(*) FROM pgmatch.customers_flags")) == 1
alembic(["downgrade", "-1"])
"""


def test_the_guide_works(db, url, tmp_path):
    project = Project("sqlalchemy.md", tmp_path, SHOP_URL=url.replace("postgresql:", "postgresql+psycopg:"))
    for path in project.files:
        project.write(path)
    project.write("alembic.ini", "[alembic]\nscript_location = migrations\n")
    project.write("migrations/env.py", ENV)
    project.write("migrations/versions/customers.py", FIRST_REVISION)
    project.python("-c", APPLICATION)
    assert db.execute("SELECT count(*), (SELECT count(*) FROM pgmatch.status) FROM customer").fetchall() == [(3, 0)]
