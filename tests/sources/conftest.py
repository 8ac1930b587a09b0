import pytest

from pgmatch.database.connection import Database
from tests.sources.crm import Crm


@pytest.fixture(scope="session")
def crm_template(cluster, template):
    name = cluster.create_database(template=template)
    with (database := Database(cluster.url(name))).connect() as db:
        Crm(db, database).create().attach(auto_retrain=False).work()
    return name


@pytest.fixture
def crm(cluster, crm_template):
    """A `crm.Crm` of thirty people and three copies, with all its tables related, after the first load."""
    name = cluster.create_database(template=crm_template)
    with (database := Database(cluster.url(name))).connect() as db:
        yield Crm(db, database)
    cluster.drop_database(name)
