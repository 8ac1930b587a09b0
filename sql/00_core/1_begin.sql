-- Runs first in every install and upgrade. It moves the installed functions out of the way, so that the scripts may
-- change any signature and 90_install/4_finish.sql can drop whatever they no longer define.

-- A role that is itself named pgmatch makes its own functions in our schema. They are not ours to drop or to grant.
CREATE OR REPLACE FUNCTION pgmatch._functions() RETURNS SETOF oid
LANGUAGE sql STABLE AS $$
    SELECT oid FROM pg_proc WHERE pronamespace = 'pgmatch'::regnamespace
    AND (starts_with(proname, '_') OR 'search_path=pg_catalog, pg_temp' = ANY (proconfig)
         OR proname IN ('merge', 'unmerge') AND strpos(prosrc, 'pgmatch._' || proname) > 0)
$$;

DO $$
DECLARE
    old record;
    kept tid[] := '{}';
BEGIN
    FOR old IN
        SELECT p.oid, p.ctid, p.proname = '_capture' OR EXISTS (
            SELECT FROM pg_depend d, pg_identify_object_as_address(d.classid, d.objid, d.objsubid) dependent
            WHERE (d.refclassid, d.refobjid) = ('pg_proc'::regclass, p.oid)
              AND NOT (dependent.type IN ('function', 'rule') AND dependent.object_names[1] = 'pgmatch')) AS in_use
        FROM pg_proc p WHERE p.oid IN (SELECT pgmatch._functions()) AND p.proname <> '_functions'
    LOOP
        -- One that a trigger or anything of the user's stands on is replaced in place, which gives it a new ctid.
        IF old.in_use THEN
            kept := kept || old.ctid;
        ELSE
            EXECUTE format('ALTER FUNCTION %s RENAME TO %I', old.oid::regprocedure, '_old_' || old.oid);
        END IF;
    END LOOP;
    PERFORM set_config('pgmatch.kept_functions', kept::text, true),
            set_config('pgmatch.first_install', (to_regclass('pgmatch.status') IS NULL)::text, true);
END $$;
