-- Querying a user's table without running its owner's code as pgmatch's owner.
--
-- Planning a query evaluates parts of the table's index, statistics and CHECK expressions as the querying role. So a
-- table of a role that could not act as pgmatch's owner anyway is queried through a *reader*: a SECURITY DEFINER
-- function that belongs to the table's owner, in a schema that this role cannot use, so that it cannot alter it.

-- Whether all who own a part of the table can act as this role anyway.
CREATE OR REPLACE FUNCTION pgmatch._safe_to_query_as(relation regclass, role name) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM pgmatch._tables(relation) t JOIN pg_class c ON c.oid = t
                       WHERE NOT pg_has_role(c.relowner, role, 'MEMBER')
                         AND NOT pg_has_role(c.relowner, pgmatch._owner(), 'MEMBER'));
END $$;

-- The schema of a sound reader of the table's owner, if there is one.
CREATE OR REPLACE FUNCTION pgmatch._reader_of(relation regclass) RETURNS name
LANGUAGE sql STABLE AS $$
    SELECT n.nspname FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
    WHERE p.proname = 'reader' AND p.proargtypes = 'regclass'::regtype::oid::text::oidvector AND p.prosecdef
      AND pg_get_userbyid(p.proowner) = pgmatch._table_owner(relation)
      AND pg_get_userbyid(n.nspowner) = pgmatch._owner() AND n.nspname ~ '^pgmatch_m\d+_r\d+$'
      AND NOT EXISTS (SELECT FROM aclexplode(n.nspacl) WHERE grantee <> n.nspowner)
    ORDER BY n.oid LIMIT 1
$$;

-- Whether an index, statistics, a constraint or a partition key of the table calls what an untrusted role wrote.
CREATE OR REPLACE FUNCTION pgmatch._has_foreign_code(relation regclass) RETURNS boolean
LANGUAGE sql STABLE AS $$
    WITH part(class, id) AS (
        SELECT 'pg_class'::regclass::oid, t::oid FROM pgmatch._tables(relation) t
        UNION
        SELECT classid, objid FROM pgmatch._tables(relation) t
        JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, t)
        WHERE classid IN ('pg_class'::regclass, 'pg_statistic_ext'::regclass, 'pg_constraint'::regclass))
    SELECT EXISTS (
        SELECT FROM part JOIN pg_depend d ON (d.classid, d.objid) = (part.class, part.id)
        LEFT JOIN pg_proc p ON (d.refclassid, d.refobjid) = ('pg_proc'::regclass, p.oid)
        LEFT JOIN pg_operator o ON (d.refclassid, d.refobjid) = ('pg_operator'::regclass, o.oid)
        WHERE NOT pg_has_role(coalesce(p.proowner, o.oprowner), pgmatch._owner(), 'MEMBER'))
$$;

-- 'direct', 'reader', or NULL if the table must not be queried. Only its owner can make a reader, so a source that
-- predates them is queried directly for the one rebuild that its upgrade needs, if it holds no foreign code.
CREATE OR REPLACE FUNCTION pgmatch._route(relation regclass) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF pgmatch._safe_to_query_as(relation, pgmatch._owner()) THEN
        RETURN CASE WHEN pgmatch._untrusted_part(relation) IS NULL THEN 'direct' END;
    ELSIF pgmatch._reader_of(relation) IS NOT NULL
          AND pgmatch._safe_to_query_as(relation, pgmatch._table_owner(relation)) THEN
        RETURN 'reader';
    ELSIF EXISTS (SELECT FROM pgmatch._source s WHERE s.relation = _route.relation AND predates_readers)
          AND pgmatch._takes_triggers(relation) AND NOT pgmatch._has_foreign_code(relation) THEN
        RETURN 'direct';
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._why_no_route(relation regclass, matcher_name text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN pgmatch._route(relation) IS NOT NULL THEN NULL
        WHEN pgmatch._untrusted_part(relation) IS NOT NULL THEN pgmatch._untrusted_part(relation)
        WHEN pgmatch._safe_to_query_as(relation, pgmatch._table_owner(relation)) THEN
            format('pgmatch cannot read %s safely without its owner''s help; %s',
                   relation, pgmatch._how_to_resume(relation, matcher_name))
        ELSE format('a partition of %s belongs to another role; give them all to role %I',
                    relation, pgmatch._table_owner(relation)) END
$$;

CREATE OR REPLACE FUNCTION pgmatch._execute(statement text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN true;
END $$;

-- The rows of a query on this table. The lock comes first: a snapshot from before a rewrite would see no rows, and
-- the table must not change hands between the check and the query. Without `as_owner` it is the caller's own query.
CREATE OR REPLACE FUNCTION pgmatch._query(relation regclass, query text, as_owner boolean DEFAULT true)
RETURNS SETOF record
LANGUAGE plpgsql ROWS 100000 AS $$
DECLARE
    name constant text := 'pgmatch._reading_' || pg_backend_pid();
    route text := 'direct';
    columns text;
BEGIN
    IF as_owner THEN
        PERFORM pgmatch._lock_for_reading(relation);
        route := pgmatch._route(relation);
    END IF;
    IF route = 'direct' THEN
        RETURN QUERY EXECUTE query;
        RETURN;
    ELSIF route IS NULL THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', pgmatch._why_no_route(relation, min(m.name)),
                              'Nothing was changed.')
        FROM pgmatch._table s JOIN pgmatch._matcher m ON m.id = s.matcher WHERE s.relation = _query.relation;
    END IF;
    -- A view is planned as whoever selects from it, and reads with the rights of pgmatch's owner.
    EXECUTE format('CREATE VIEW %1$s_view AS %2$s; GRANT SELECT ON %1$s_view TO %3$I;
                    CREATE UNLOGGED TABLE %1$s_rows (LIKE %1$s_view)', name, query, pgmatch._table_owner(relation));
    SELECT string_agg(format('%I %s', attname, atttypid::regtype), ', ' ORDER BY attnum) INTO columns
    FROM pg_attribute WHERE attrelid = (name || '_view')::regclass AND attnum > 0;
    -- REFRESH is a security-restricted operation, like ANALYZE. What the table's owner runs in it cannot call
    -- pgmatch, and leaves no setting, temporary table or deferred trigger behind in this session.
    EXECUTE format('CREATE MATERIALIZED VIEW %s_call AS SELECT pgmatch._execute(%L) WITH NO DATA', name, format(
        'INSERT INTO %1$s_rows SELECT * FROM %2$I.reader(%3$L::regclass) AS r(%4$s)',
        name, pgmatch._reader_of(relation), name || '_view', columns));
    EXECUTE format('REFRESH MATERIALIZED VIEW %s_call', name);
    -- Taking each row whole fetches its long values, which would otherwise go with the table.
    RETURN QUERY EXECUTE format('SELECT (whole).* FROM (SELECT fetched FROM %s_rows fetched OFFSET 0) r(whole)', name);
    EXECUTE format('DROP MATERIALIZED VIEW %1$s_call; DROP TABLE %1$s_rows; DROP VIEW %1$s_view', name);
END $$;

-- Makes the source's reader if it needs one and lacks it. It runs as a member of the table's owner.
CREATE OR REPLACE FUNCTION pgmatch._make_reader(source pgmatch._source) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    home text := pgmatch._open_reader_schema(source.matcher, source.number, source.relation);
BEGIN
    IF home IS NOT NULL THEN
        EXECUTE format($sql$
            CREATE FUNCTION %1$I.reader(view regclass) RETURNS SETOF record
            LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
            AS 'BEGIN RETURN QUERY EXECUTE format(''TABLE %%s'', view); END';
            ALTER FUNCTION %1$I.reader OWNER TO %2$I
            $sql$, home, pgmatch._table_owner(source.relation));
        PERFORM pgmatch._close('FUNCTION', oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)),
            proowner)
        FROM pg_proc WHERE pronamespace = home::regnamespace;
        EXECUTE format('GRANT EXECUTE ON FUNCTION %I.reader TO %I', home, pgmatch._owner());
        PERFORM pgmatch._seal_reader_schema(source.matcher, source.number);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._reader_schema(matcher integer, source smallint) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT pgmatch._schema(matcher) || '_r' || source::text $$;

-- A new schema in which the table's owner may make its reader. NULL if none is needed.
CREATE OR REPLACE FUNCTION pgmatch._open_reader_schema(matcher_id integer, source smallint, relation regclass)
RETURNS text
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    home text := pgmatch._reader_schema(matcher_id, source);
    role name := pgmatch._table_owner(relation);
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    IF pg_has_role(role, pgmatch._owner(), 'MEMBER')
       OR pgmatch._reader_of(relation) IS NOT NULL AND to_regnamespace(home) IS NOT NULL
       OR NOT EXISTS (SELECT FROM pgmatch._sources_and_related() s
                      WHERE (s.matcher, s.number) = (matcher_id, source)
                          AND pgmatch._locate(s) = _open_reader_schema.relation) THEN
        RETURN NULL;
    END IF;
    PERFORM pgmatch._drop_schema(home);
    PERFORM pgmatch._let_in(role);
    EXECUTE format('CREATE SCHEMA %1$I; GRANT USAGE, CREATE ON SCHEMA %1$I TO %2$I; COMMENT ON SCHEMA %1$I IS %3$L',
                   home, role, pg_current_xact_id());
    RETURN home;
END $$;

-- Only the transaction that opened the schema can seal it, so no other can have a change to the reader under way.
CREATE OR REPLACE FUNCTION pgmatch._seal_reader_schema(matcher_id integer, source smallint) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    home text := pgmatch._reader_schema(matcher_id, source);
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    IF obj_description(to_regnamespace(home), 'pg_namespace') = pg_current_xact_id()::text THEN
        PERFORM pgmatch._close('SCHEMA', home, nspacl, nspowner) FROM pg_namespace WHERE nspname = home;
        EXECUTE format('COMMENT ON SCHEMA %I IS NULL', home);
    END IF;
END $$;
