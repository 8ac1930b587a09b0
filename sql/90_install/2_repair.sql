-- Repairing what a schema-only dump leaves: the schemas, views and triggers of matchers that have no rows in
-- the catalog.

CREATE OR REPLACE FUNCTION pgmatch._placeholder_comment() RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT 'Empty until pgmatch.create_matcher makes its matcher again.' $$;

CREATE OR REPLACE FUNCTION pgmatch._is_placeholder(view text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT obj_description(to_regclass(format('pgmatch.%I', view)), 'pg_class')
        IS NOT DISTINCT FROM pgmatch._placeholder_comment()
$$;

-- A view that the user's own objects stand on becomes an empty placeholder, which a new matcher of its name takes over.
CREATE OR REPLACE FUNCTION pgmatch._drop_or_empty(view regclass) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('DROP VIEW %s', view);
EXCEPTION WHEN dependent_objects_still_exist THEN
    EXECUTE format('CREATE OR REPLACE VIEW %1$s AS SELECT %2$s WHERE false; COMMENT ON VIEW %1$s IS %3$L', view, (
        SELECT string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = view AND attnum > 0), pgmatch._placeholder_comment());
END $$;

DO $$
DECLARE
    orphans constant text[] := ARRAY(
        SELECT nspname FROM pg_namespace WHERE nspname ~ '^pgmatch_m\d+(_[br]\d+)?$'
        AND NOT EXISTS (SELECT FROM pgmatch._matcher WHERE id = substring(nspname, '\d+')::integer));
    capture constant text := pg_get_functiondef('pgmatch._capture'::regproc);
    imported regclass;
BEGIN
    IF orphans = '{}' THEN
        RETURN;
    END IF;
    PERFORM pgmatch._drop_or_empty(view) FROM (
        SELECT DISTINCT r.ev_class::regclass AS view FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class
        JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)
        JOIN pg_class t ON t.oid = d.refobjid
        WHERE v.relnamespace = 'pgmatch'::regnamespace AND t.relnamespace::regnamespace::text = ANY (orphans)) v;
    PERFORM pgmatch._drop_schema(name) FROM unnest(orphans) name;
    DELETE FROM pgmatch._request WHERE matcher NOT IN (SELECT id FROM pgmatch._matcher);
    DELETE FROM pgmatch._fallback WHERE matcher NOT IN (SELECT id FROM pgmatch._matcher);
    IF NOT EXISTS (SELECT FROM pgmatch._matcher) THEN
        FOR imported IN
            SELECT oid FROM pg_class WHERE relnamespace = 'pgmatch_files'::regnamespace AND pg_relation_size(oid) = 0
            AND oid IN (SELECT tgrelid FROM pg_trigger WHERE tgfoid = 'pgmatch._capture'::regproc)
        LOOP
            EXECUTE format('DROP TABLE %s', imported);
        END LOOP;
        -- Only a table's owner may drop a trigger, but they all go with their function.
        DROP FUNCTION pgmatch._capture CASCADE;
        EXECUTE capture;
        PERFORM pgmatch._close('FUNCTION', oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)),
            proowner)
        FROM pg_proc WHERE oid = 'pgmatch._capture'::text::regproc;
    END IF;
END $$;
