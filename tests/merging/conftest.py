import pytest

from pgmatch.database.connection import Database
from tests.merging.shop import Shop


@pytest.fixture(scope="session")
def shop_template(cluster, template):
    name = cluster.create_database(template=template)
    with (database := Database(cluster.url(name))).connect() as db:
        Shop(db, database).populate()
    return name


@pytest.fixture
def database_name(cluster, shop_template):
    name = cluster.create_database(template=shop_template)
    yield name
    cluster.drop_database(name)


@pytest.fixture
def shop(db, database):
    """A matched `shop.Shop`."""
    return Shop(db, database)
