-- Who is calling, and what they may do. Rights are ordinary grants, so dumps, role membership and DROP OWNED all
-- handle them. REFERENCES does nothing on a view, which leaves it free to stand for `review`, `admin` and `work`.

-- current_user is pgmatch's owner inside an entry point; this is the role that called it. While ANALYZE, REINDEX or
-- REFRESH runs a table owner's code, the session is somebody else's. PostgreSQL forbids UNLISTEN exactly there.
CREATE OR REPLACE FUNCTION pgmatch._caller() RETURNS name
LANGUAGE plpgsql AS $$
BEGIN
    UNLISTEN pgmatch_nothing;
    RETURN coalesce(nullif(current_setting('role'), 'none')::name, session_user);
EXCEPTION WHEN insufficient_privilege THEN
    PERFORM pgmatch._fail(SQLSTATE, 'pgmatch cannot tell who is calling from a materialized view or an index',
        'Select from the matcher''s own views there, or store the result in a table.');
END $$;

CREATE OR REPLACE FUNCTION pgmatch._owner() RETURNS name
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'pgmatch._matcher'::regclass
$$;

-- `create` and `work` are about no one matcher. Views call this in the caller's session, hence the fixed search_path.
CREATE OR REPLACE FUNCTION pgmatch._may(matcher text, access text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    caller name := pgmatch._caller();
BEGIN
    RETURN pg_has_role(caller, pgmatch._owner(), 'USAGE') OR coalesce(CASE access
        WHEN 'create' THEN has_schema_privilege(caller, 'pgmatch_files', 'CREATE')
        WHEN 'work' THEN has_table_privilege(caller, 'pgmatch.status', 'REFERENCES')
        ELSE has_table_privilege(
            caller,
            to_regclass(format('pgmatch.%I', matcher || CASE access WHEN 'review' THEN '_review' ELSE '_members' END)),
            CASE access WHEN 'read' THEN 'SELECT' ELSE 'REFERENCES' END)
    END, false);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._require(access text) RETURNS void
LANGUAGE sql AS $$
    SELECT pgmatch._fail('insufficient_privilege', format('role %I lacks %s access', pgmatch._caller(), access),
        format('Role %I can run: SELECT pgmatch.grant_access(%L, %L);', pgmatch._owner(), pgmatch._caller(), access))
    WHERE NOT pgmatch._may(NULL, access)
$$;

-- The first line of a worker's entry point. `work` opens it for every matcher, and `access` for this one.
CREATE OR REPLACE FUNCTION pgmatch._admit(matcher_id integer, access text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pgmatch._may(NULL, 'work')
       AND NOT EXISTS (SELECT FROM pgmatch._matcher WHERE id = matcher_id AND pgmatch._may(name, access)) THEN
        PERFORM pgmatch._require('work');
    END IF;
END $$;

-- Takes back every grant on an object, such as those that the owner's default privileges put on a new one.
CREATE OR REPLACE FUNCTION pgmatch._close(kind text, object text, acl aclitem[], owner oid) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    grantees text := (
        SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')
        FROM aclexplode(acl) WHERE grantee <> owner);
BEGIN
    IF grantees IS NOT NULL THEN
        EXECUTE format('REVOKE ALL ON %s %s FROM %s CASCADE', kind, object, grantees);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._close_relation(relation regclass) RETURNS void
LANGUAGE sql AS $$
    SELECT pgmatch._close('TABLE', relation::text, relacl, relowner) FROM pg_class WHERE oid = relation
$$;

CREATE OR REPLACE FUNCTION pgmatch._close_schema(name text) RETURNS void
LANGUAGE sql AS $$
    SELECT pgmatch._close('SCHEMA', quote_ident(name), nspacl, nspowner) FROM pg_namespace WHERE nspname = name;
    SELECT pgmatch._close_relation(oid) FROM pg_class
    WHERE relnamespace = quote_ident(name)::regnamespace AND relacl IS NOT NULL;
$$;
