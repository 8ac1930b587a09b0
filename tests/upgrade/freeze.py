"""Writes the dump that test_upgrade.py starts from. Run it in a checkout of the release that is to be frozen:

    PYTHONPATH=. python path/to/freeze.py path/to/0.1.0.sql.gz

It uses the oldest PostgreSQL that pgmatch supports, so that every server can load the result.
"""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import pgmatch
from pgmatch.database.prerequisites import OLDEST_SERVER
from tests import servers
from tests.customers import COLUMNS, misspelt, person
from tests.production.company import ROLES, Company


def write_people(path, rows):
    lines = [f"id,{COLUMNS.replace(' ', '')}", *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n")
    return path


def add_files(company, folder):
    """A kept file, a link and a reference list, all of pgmatch's owner."""
    originals = write_people(folder / "originals.csv", [(n, *person(n)) for n in range(1, 31)])
    copies = write_people(folder / "copies.csv", [(f"c{n}", *misspelt(n)) for n in range(21, 41)])
    both = write_people(folder / "both.csv", [(n, *(person, misspelt)[n // 30](n % 30)) for n in range(34)])
    pgmatch.dedupe(both, name="kept", database=company.url("owner"))
    pgmatch.link(originals, copies, name="linked", database=company.url("owner"))
    pgmatch.match(copies, originals, name="listed", database=company.url("owner"))
    company.run("owner", "SELECT pgmatch.decide('linked', '21', 'c21', false)")


def use_for_a_while(company):
    people = company.customers()
    people.decide(5, 6, True)
    people.decide(3, 103, False)
    people.work()
    company.run("reviewer", "SELECT pgmatch.add_labels('people', ARRAY['1', '8'], ARRAY['101', '9'], '{{t,f}}')")
    people.work()
    company.run("app", "CREATE VIEW crm.merged AS SELECT * FROM pgmatch.people_entities JOIN crm.customer USING (id)")
    company.run("app", "CREATE VIEW crm.best AS TABLE pgmatch.people_golden")


def leave_work_undone(company):
    people = company.customers()
    people.insert(200, misspelt(7))
    company.run("app", "DELETE FROM crm.customer WHERE id = 30; UPDATE crm.customer SET phone = NULL WHERE id = 5")
    company.run("rival", "SELECT pgmatch.rebuild('staff')")
    company.run("worker", "SELECT pgmatch._work_upkeep(2)")
    for _ in range(3):
        company.run("worker", "SELECT pgmatch._work_finish_task(id) FROM pgmatch._work_claim_task(2)")


def main(out):
    servers.VERSION = OLDEST_SERVER
    with servers.embedded() as server, servers.Cluster(server.start()) as cluster:
        company = Company(cluster, cluster.create_installed_database(), {r: cluster.create_role(r) for r in ROLES})
        with company.connections, tempfile.TemporaryDirectory() as folder:
            company.populate()
            add_files(company, Path(folder))
            use_for_a_while(company)
            leave_work_undone(company)
        options = ["--rows-per-insert=1000", "--exclude-schema=extensions", "--extension=plpgsql"]
        dump = subprocess.check_output([server.program("pg_dump"), *options, company.url("superuser")], text=True)
    for role in ("owner", *ROLES):
        dump = dump.replace(company.roles[role], f"frozen_{role}")
    statements = [line for line in dump.split("\n") if not line.startswith(("\\restrict", "\\unrestrict"))]
    Path(out).write_bytes(gzip.compress("\n".join(statements).encode(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1])
