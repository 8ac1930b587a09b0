"""Real PostgreSQL for every test: each gets a database of its own, as a role that is not a superuser."""

from contextlib import ExitStack

import pytest

from pgmatch.database.connection import Database
from tests import servers
from tests.customers import Customers
from tests.prepared import Templates, prepared
from tests.production.company import ROLES, Company


@pytest.fixture(scope="session")
def cluster():
    """The server that all tests share, as a `servers.Cluster`."""
    with servers.shared() as admin_url, servers.Cluster(admin_url) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def template(cluster):
    return cluster.create_installed_database()


@pytest.fixture(scope="session")
def templates(cluster, template):
    return Templates(cluster, template)


@pytest.fixture
def database_name(request, cluster, templates):
    name = cluster.create_database(template=templates.for_test(request))
    yield name
    cluster.drop_database(name)


@pytest.fixture
def url(cluster, database_name):
    """The libpq URL behind `database`, for subprocesses."""
    return cluster.url(database_name)


@pytest.fixture
def database(url):
    """A database with pgmatch installed, as its owner. An administrator made the extensions, in schema `extensions`."""
    return Database(url)


@pytest.fixture
def db(database):
    """An autocommit connection to `database`."""
    with database.connect() as connection:
        yield connection


@pytest.fixture
def admin(cluster, database_name):
    """A superuser's connection to the same database."""
    with Database(cluster.url(database_name, cluster.superuser)).connect() as connection:
        yield connection


@pytest.fixture
def new_role(cluster, database_name):
    """Call it for a further login role with no rights. The result has `.name`, `.url`, `.database` and `.db`."""
    with ExitStack() as connections:

        def create(prefix="role"):
            name = cluster.create_role(prefix)
            url = cluster.url(database_name, name)
            return servers.Login(name, url, Database(url), connections.enter_context(Database(url).connect()))

        yield create


@pytest.fixture
def private_server():
    """An installed database on a server of the test's own: `.database`, `.url`, `.restart()` and `.server`."""
    with servers.embedded() as server:
        cluster = servers.Cluster(server.start())
        with cluster.connection:
            url = cluster.url(cluster.create_installed_database())
        yield servers.PrivateServer(server, url, Database(url))


@pytest.fixture
def customers(db, database):
    """A `customers.Customers` with no table yet."""
    return Customers(db, database)


@prepared
def matched(customers):
    """Thirty people and three copies, after the first load."""
    customers.create().match()


@pytest.fixture(scope="session")
def company_template(cluster, template):
    roles = {role: cluster.create_role(role) for role in ROLES}
    company = Company(cluster, cluster.create_database(template=template), roles)
    with company.connections:
        company.populate()
    return company


@pytest.fixture
def company(cluster, company_template):
    """A `company.Company`: two teams' matchers, and a role for each access."""
    company = Company(cluster, cluster.create_database(template=company_template.name), company_template.roles)
    with company.connections:
        yield company
    cluster.drop_database(company.name)
