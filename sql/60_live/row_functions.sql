-- Making a write of one row cheap.
--
-- Writing and planning a query about the table's columns costs far more than running it on one row. So each matcher
-- has two functions that hold those queries, and whose plans are cached: `untouched` and `row_changes`. They take
-- records, so nothing in the catalog ties them to the table. When one is missing or out of date it raises an error or
-- says false, and the trigger goes the long way.

-- The columns that pgmatch uses, as a select list over a PL/pgSQL record. NULL if one is missing, or is virtual and so
-- has no value in a trigger. The types stand in a comment: only a new body makes a session drop a function's plans.
CREATE OR REPLACE FUNCTION pgmatch._record_fields(source pgmatch._source, variable text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- PL/pgSQL reserves more words than quote_ident knows.
    RETURN (
        SELECT string_agg(format('%s."%s" /* %s %s */', variable, replace(attname, '"', '""'), atttypid, attcollation),
                          ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = source.relation AND source.attnums ? attname
        HAVING count(*) FILTER (WHERE attgenerated <> 'v') = (SELECT count(*) FROM jsonb_each(source.attnums)));
END $$;

-- `untouched` says whether the columns in `used` are the same in a row's two versions. `record_image_eq` compares
-- bytes, so it runs no code of the table's owner.
CREATE OR REPLACE FUNCTION pgmatch._untouched_body(matcher_id integer) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT concat(E'BEGIN\n', string_agg(format(
            E'IF used = %L THEN\n    RETURN record_image_eq(ROW(%s), ROW(%s));\nEND IF;\n',
            s.attnums, before, pgmatch._record_fields(s, 'after')), '' ORDER BY s.number), E'RETURN false;\nEND')
        FROM pgmatch._sources_and_related() s, pgmatch._record_fields(s, 'before') before
        WHERE s.matcher = matcher_id AND before IS NOT NULL);
END $$;

-- All the settings that pgmatch._changes_sql goes by.
CREATE OR REPLACE FUNCTION pgmatch._row_shape(matcher pgmatch._matcher, source pgmatch._source) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT concat(matcher.fields, matcher.options, source.number, source.key_columns, source.key_types, source.columns,
                  source.attnums, source.options)
$$;

-- `row_changes` gives the rows of pgmatch._changes_sql for one written row. A source with a JSON path is left out: if
-- that column got another type, the query could call a cast that the table's owner wrote.
CREATE OR REPLACE FUNCTION pgmatch._row_changes_body(matcher_id integer) RETURNS text
LANGUAGE plpgsql STABLE AS $body$
BEGIN
    RETURN (
        SELECT concat(E'#variable_conflict use_column\nBEGIN\n', string_agg(format($$
                IF shape = %L THEN
                    CASE operation
                        WHEN 'INSERT' THEN RETURN QUERY %s;
                        WHEN 'UPDATE' THEN RETURN QUERY %s;
                        WHEN 'DELETE' THEN RETURN QUERY %s;
                    END CASE;
                    RETURN;
                END IF;$$,
                pgmatch._row_shape(m, s), pgmatch._changes_sql(m, s, NULL, v.after),
                pgmatch._changes_sql(m, s, v.before, v.after), pgmatch._changes_sql(m, s, v.before, NULL)),
            '' ORDER BY s.number), E'\nRAISE ''row_changes is out of date'';\nEND')
        FROM pgmatch._matcher m JOIN pgmatch._source s ON s.matcher = m.id,
        LATERAL (SELECT '(SELECT ' || pgmatch._record_fields(s, 'before') || ') t',
                        '(SELECT ' || pgmatch._record_fields(s, 'after') || ') t' OFFSET 0) v(before, after)
        WHERE m.id = matcher_id AND v.before IS NOT NULL AND s.links = '{}'
          AND strpos(pgmatch._used_columns(s)::text, '->>') = 0);
END $body$;

CREATE OR REPLACE FUNCTION pgmatch._define_function(matcher_id integer, name text, signature text, body text)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    full_name constant text := format('%I.%I', pgmatch._schema(matcher_id), name);
BEGIN
    IF body IS DISTINCT FROM (SELECT prosrc FROM pg_proc WHERE oid = to_regproc(full_name)) THEN
        EXECUTE format('CREATE OR REPLACE FUNCTION %s%s LANGUAGE plpgsql STABLE AS %L', full_name, signature, body);
    END IF;
    PERFORM pgmatch._close('FUNCTION', full_name, coalesce(proacl, acldefault('f', proowner)), proowner)
    FROM pg_proc WHERE oid = to_regproc(full_name);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._define_row_functions(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmatch._define_function(matcher_id, 'untouched',
        '(used jsonb, before record, after record) RETURNS boolean', pgmatch._untouched_body(matcher_id));
    PERFORM pgmatch._define_function(matcher_id, 'row_changes',
        '(shape text, operation text, before record, after record)
         RETURNS TABLE (key text, block bigint, raw text[], replaces bigint, novel boolean)',
        pgmatch._row_changes_body(matcher_id));
END $$;
