"""docs/dbt.md, with the real dbt. Its role is not pgmatch's owner."""

import json
import os
import shutil
import sys

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.customers import misspelt
from tests.guides.project import Project

DBT = shutil.which("dbt", path=f"{sys.prefix}/dbt/bin{os.pathsep}{os.environ['PATH']}")


@pytest.mark.skipif(DBT is None, reason="`make test` installs dbt")
def test_entity_ids_survive_each_run(company, tmp_path):
    project = Project("dbt.md", tmp_path, DO_NOT_TRACK="1", DBT_SEND_ANONYMOUS_USAGE_STATS="false")
    server = {"password": "", "port": 5432} | conninfo_to_dict(company.url("app"))
    target = server | {"type": "postgres", "port": int(server["port"]), "schema": "crm", "threads": 1}
    project.write("profiles.yml", json.dumps({"shop": {"target": "test", "outputs": {"test": target}}}))
    project.write("dbt_project.yml", json.dumps({"name": "shop", "profile": "shop"}))
    for path in project.files:
        project.write(path)

    def entities_after_run(*arguments):
        project.run(DBT, "run", *arguments)
        company.work()
        assert company.run("app", "SELECT state, problem FROM pgmatch.status WHERE name = 'customers'") == [
            ("ready", None)
        ]
        return dict(company.run("app", "SELECT id, entity_id FROM crm.customer_entities"))

    first = entities_after_run()
    assert (len(first), len(set(first.values()))) == (33, 30)
    company.customers().insert(104, misspelt(4))
    assert entities_after_run() == first | {104: first[4]}
    company.customers().insert(105, misspelt(5))
    assert entities_after_run("--vars", "customers_as: view") == first | {104: first[4], 105: first[5]}
