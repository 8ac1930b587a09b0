-- Letting an update of columns that pgmatch does not use through at little cost.
--
-- Most of the trigger's time goes on writing and planning a query about the table's columns. So each matcher has a
-- function, `untouched`, that compares a row's two versions column by column, and whose plans are cached. It takes
-- records, so nothing in the catalog ties it to the table. When it is missing or out of date it raises an error or
-- says false, and the trigger goes the long way.

-- The body of that function. `record_image_eq` compares bytes, so it runs no code of the table's owner. The types stand
-- in a comment so that the body differs when one changes: only a new body makes a session drop its plans.
CREATE OR REPLACE FUNCTION pgmatch._untouched_body(matcher_id integer) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT concat(E'BEGIN\n', string_agg(format(
            E'IF used = %L THEN  -- %s\n    RETURN record_image_eq(ROW(%s), ROW(%s));\nEND IF;\n',
            t.attnums, c.types, c.before, c.after), '' ORDER BY t.number), E'RETURN false;\nEND')
        FROM pgmatch._table t, LATERAL (
            SELECT string_agg('before.' || quoted, ', ' ORDER BY attnum) AS before,
                   string_agg('after.' || quoted, ', ' ORDER BY attnum) AS after,
                   array_agg(atttypid ORDER BY attnum) AS types
            -- PL/pgSQL reserves more words than quote_ident knows.
            FROM pg_attribute, concat('"', replace(attname, '"', '""'), '"') quoted
            WHERE attrelid = t.relation AND t.attnums ? attname
            HAVING count(*) FILTER (WHERE attgenerated <> 'v') = (SELECT count(*) FROM jsonb_each(t.attnums))) c
        WHERE t.matcher = matcher_id);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._define_untouched(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    name constant text := format('%I.untouched', pgmatch._schema(matcher_id));
    body constant text := pgmatch._untouched_body(matcher_id);
BEGIN
    IF body IS DISTINCT FROM (SELECT prosrc FROM pg_proc WHERE oid = to_regproc(name)) THEN
        EXECUTE format('CREATE OR REPLACE FUNCTION %s(used jsonb, before record, after record) RETURNS boolean
                        LANGUAGE plpgsql STABLE AS %L', name, body);
    END IF;
    PERFORM pgmatch._close('FUNCTION', name, coalesce(proacl, acldefault('f', proowner)), proowner)
    FROM pg_proc WHERE oid = to_regproc(name);
END $$;
