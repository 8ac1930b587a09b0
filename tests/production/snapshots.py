"""What a database holds of pgmatch, in a form that two databases can be compared by."""

CATALOG = r"""
    WITH ours AS (SELECT * FROM pg_namespace WHERE nspname LIKE 'pgmatch%'),
    objects(name, definition, acl) AS (
        SELECT nspname::text, '', coalesce(nspacl, acldefault('n', nspowner)) FROM ours
        UNION ALL
        -- Two bodies hold the numbers of a source's columns, which a restore may change.
        SELECT p.oid::regprocedure::text,
            CASE WHEN proname NOT IN ('untouched', 'row_changes') THEN pg_get_functiondef(p.oid) END,
            coalesce(proacl, acldefault('f', proowner))
        FROM pg_proc p JOIN ours ON ours.oid = pronamespace
        UNION ALL
        SELECT c.oid::regclass::text, concat(relkind, relpersistence, reloptions, pg_get_viewdef(c.oid),
            pg_get_indexdef(c.oid), obj_description(c.oid),
            ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attstorage,
                          pg_get_expr(adbin, adrelid))
                  FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
            ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1)),
            coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))
        FROM pg_class c JOIN ours ON ours.oid = relnamespace
        UNION ALL
        SELECT tgrelid::regclass || tgname, concat(pg_get_triggerdef(oid), tgenabled), NULL FROM pg_trigger
        WHERE tgname LIKE 'pgmatch\_%')
    SELECT name, (definition, ARRAY(SELECT unnest(acl)::text ORDER BY 1))::text FROM objects
"""


def catalog(connection):
    """The definition and the grants of each object."""
    return dict(connection.execute(CATALOG).fetchall())


def contents(connection, pattern="%"):
    """The rows of the matchers' views, and the models."""
    query = "SELECT viewname FROM pg_views WHERE schemaname = 'pgmatch' AND viewname LIKE %s"
    views = [view for (view,) in connection.execute(query, [pattern]) if view != "status"]
    return {
        view: connection.execute(f"SELECT (v.*)::text FROM pgmatch.{view} v ORDER BY 1").fetchall()
        for view in [*views, "_model"]
    }
