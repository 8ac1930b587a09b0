-- Runs last in every install and upgrade: brings views and grants up to this version, and drops the last
-- one's functions.

-- pg_temp cannot be left out of a search_path. When a matcher or a build has no schema, not yet or no longer, these
-- take its tables' names, so that a caller's temporary view of the same name never runs as pgmatch's owner.
CREATE SCHEMA IF NOT EXISTS pgmatch_stubs;
DO $$
DECLARE
    name text;
BEGIN
    FOR name IN
        SELECT ltrim(relname, '_') FROM pg_class
        WHERE relnamespace = 'pgmatch'::regnamespace AND relkind = 'r' AND starts_with(relname, '_')
        UNION SELECT unnest('{old_rows,new_rows}'::text[])
        EXCEPT SELECT relname FROM pg_class WHERE relnamespace = 'pgmatch_stubs'::regnamespace
    LOOP
        EXECUTE format('CREATE TYPE pgmatch_stubs.%I AS ()', name);
    END LOOP;
END $$;

SELECT pgmatch._create_views(id), pgmatch._define_row_functions(id) FROM pgmatch._matcher;

-- What is of another format is served as it is, until a worker has made it anew. That replaces any run in progress.
SELECT pgmatch._ask(m.id, 'rebuild') FROM pgmatch._matcher m LEFT JOIN pgmatch._run r ON r.matcher = m.id
WHERE pgmatch._outdated(m.id, coalesce(r.build, m.build), CASE WHEN r.id IS NULL THEN m.model ELSE r.model END)
  AND NOT EXISTS (SELECT FROM pgmatch._request WHERE matcher = m.id AND action = 'rebuild');

DO $$
DECLARE
    old text := (SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
                 WHERE pronamespace = 'pgmatch'::regnamespace AND proname = '_old_' || oid);
BEGIN
    PERFORM pgmatch._fail('dependent_objects_still_exist',
        format('this version no longer has %s, which is used by %s', p.oid::regprocedure,
               string_agg(pg_describe_object(d.classid, d.objid, 0), ', ')),
        'Drop that, upgrade, and make it again.')
    FROM pg_proc p JOIN pg_depend d ON (d.refclassid, d.refobjid) = ('pg_proc'::regclass, p.oid)
    WHERE p.ctid = ANY (current_setting('pgmatch.kept_functions')::tid[]) AND p.pronamespace = 'pgmatch'::regnamespace
    GROUP BY p.oid;
    IF old IS NOT NULL THEN
        EXECUTE 'DROP FUNCTION ' || old;
    END IF;
END $$;

-- The owner's default privileges apply to all that was just made, and functions start open to PUBLIC.
SELECT pgmatch._close_schema(name) FROM unnest('{pgmatch,pgmatch_files,pgmatch_stubs}'::text[]) name
WHERE current_setting('pgmatch.first_install')::boolean OR name = 'pgmatch_stubs';

SELECT pgmatch._close_relation(oid) FROM pg_class
WHERE relnamespace = 'pgmatch'::regnamespace AND relkind IN ('r', 'S') AND starts_with(relname, '_');

SELECT pgmatch._close('FUNCTION', oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)), proowner)
FROM pg_proc WHERE oid IN (SELECT pgmatch._functions())
  AND (proname <> '_capture' OR current_setting('pgmatch.first_install')::boolean);

REVOKE ALL ON FUNCTION pgmatch._capture() FROM PUBLIC;

SELECT pgmatch._grant_shared(r.rolname) FROM pg_class c, aclexplode(c.relacl) a JOIN pg_roles r ON r.oid = a.grantee
WHERE c.oid = 'pgmatch.status'::regclass AND a.privilege_type = 'SELECT' AND a.grantee <> c.relowner;
