import pytest

from tests.production.company import ROLES, Company


@pytest.fixture(scope="session")
def company_template(cluster, template):
    roles = {role: cluster.create_role(role) for role in ROLES}
    company = Company(cluster, cluster.create_database(template=template), roles)
    with company.connections:
        company.populate()
    return company


@pytest.fixture
def company(cluster, company_template):
    company = Company(cluster, cluster.create_database(template=company_template.name), company_template.roles)
    with company.connections:
        yield company
    cluster.drop_database(company.name)
