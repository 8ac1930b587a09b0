-- Whether a table can be a source, and whether the caller may make it one.

CREATE OR REPLACE FUNCTION pgmatch._check_columns(relation regclass, columns text[]) RETURNS void
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._fail('undefined_column', format('%s has no column %L', relation, name),
        format('Its columns are: %s.', array_to_string(pgmatch._column_names(relation), ', ')) || CASE
            WHEN name LIKE '%->%' THEN ' A path starts at a json or jsonb column, has at most 63 bytes, and is written '
                                       'as extra->>born or extra->home->>town.' ELSE '' END)
    FROM unnest(columns) name WHERE (name = ANY (pgmatch._columns_and_paths(relation, ARRAY[name]))) IS NOT TRUE
$$;

CREATE OR REPLACE FUNCTION pgmatch._unapproved_policies(relation regclass, options jsonb) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format('%s has row security, which a matcher''s views and warnings do not apply; '
                          'to match it anyway, make the matcher with the option {"row_security": true}', oid::regclass)
            FROM pg_class
            WHERE oid = ANY (relation::oid || ARRAY(
                      SELECT id FROM pgmatch._view_parts(relation) WHERE class = 'pg_class'::regclass))
              AND relrowsecurity AND NOT options @> '{"row_security": true}' LIMIT 1);
END $$;

-- Why pgmatch must not read this table, if there is a reason.
CREATE OR REPLACE FUNCTION pgmatch._unreadable(relation regclass, options jsonb) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN c.relkind NOT IN ('r', 'p', 'v', 'm') OR c.relpersistence = 't' THEN
            format('%s is not a permanent table or view; copy it into one', relation)
        WHEN NOT c.relispopulated THEN format('%s holds no rows yet; refresh it', relation)
        WHEN pgmatch._untrusted_part(relation) IS NOT NULL THEN pgmatch._untrusted_part(relation)
        WHEN EXISTS (SELECT FROM pgmatch._tables(relation) t JOIN pg_class f ON f.oid = t WHERE f.relkind = 'f') THEN
            format('%s has a foreign partition, whose changes no trigger can see', relation)
        WHEN pgmatch._unapproved_policies(relation, options) IS NOT NULL THEN
            pgmatch._unapproved_policies(relation, options)
        WHEN c.relrowsecurity AND NOT (r.rolsuper OR r.rolbypassrls)
             AND (c.relforcerowsecurity OR NOT pg_has_role(r.oid, c.relowner, 'USAGE')) THEN
            format('row security hides rows of %s from pgmatch''s owner; run: ALTER ROLE %I BYPASSRLS',
                   relation, r.rolname)
        WHEN NOT has_schema_privilege(r.oid, c.relnamespace, 'USAGE') THEN
            format('pgmatch''s owner cannot reach %s; run: GRANT USAGE ON SCHEMA %s TO %I',
                   relation, c.relnamespace::regnamespace, r.rolname)
    END
    FROM pg_class c, pg_roles r WHERE c.oid = relation AND r.rolname = pgmatch._owner()
$$;

CREATE OR REPLACE FUNCTION pgmatch._check_owner(relation regclass, deed text DEFAULT 'match') RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner name := (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = relation);
BEGIN
    IF owner IS NULL THEN
        PERFORM pgmatch._fail('undefined_table', 'the source must be a table or view',
            'Give its name, as in ''crm.customer''.');
    ELSIF NOT pg_has_role(pgmatch._caller(), owner, 'USAGE') THEN
        PERFORM pgmatch._fail('insufficient_privilege', format('only the owner of %s can %s it', relation, deed),
            format('Run this as role %I.', owner));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._check_table(relation regclass, options jsonb) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    reason text := pgmatch._unreadable(relation, options);
BEGIN
    PERFORM pgmatch._check_owner(relation);
    IF reason IS NOT NULL THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', reason, 'Nothing was changed.');
    END IF;
    PERFORM pgmatch._check_key(relation, options);
    PERFORM pgmatch._check_interval(options);
END $$;
