"""Scores and values planted in a matcher, so that tests of what is shown do not depend on what the model thinks."""

MARKUP = (
    """<img src=x onerror="document.title='ran'"></title></td></style><script>document.title='ran'</script>{{7*7}}'"""
)


def plant_score(customers, one, other, score):
    edges, members = customers.private("edges"), customers.private("members")
    customers.db.execute(
        f"""INSERT INTO {edges} SELECT min(record), max(record), %s, false FROM {members} WHERE key = ANY (%s)
            ON CONFLICT (left_record, right_record) DO UPDATE SET score = excluded.score""",
        [score, [str(one), str(other)]],
    )


def match_markup(customers):
    """Markup in a table's name, a column's name, ids and values. The first two rows are one entity."""
    table, column = '"<i>t</i>"', '"<img src=x>"'
    customers.db.execute(f"CREATE TABLE {table} (id text PRIMARY KEY, name text, {column} text)")
    rows = [(f"{n}'\"><img src=x>", f"{name} {MARKUP}", MARKUP) for n, name in enumerate(["Ada", "Ada", "Ivo", "Ria"])]
    customers.db.cursor().executemany(f"INSERT INTO {table} VALUES (%s, %s, %s)", rows)
    customers.db.execute("SELECT pgmatch.create_matcher('people', %s, %s)", [table, ["name", column.strip('"')]])
    ids = [row[0] for row in rows]
    customers.decide(ids[0], ids[1], True)
    customers.work()
    return ids
