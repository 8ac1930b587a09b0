-- Choosing the columns to match on.

-- The choices that create_matcher would make for every column, and then what else it could match on if asked.
-- It reads with the caller's rights.
CREATE OR REPLACE FUNCTION pgmatch.preview(source regclass, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE (column_name text, kind text, style text, reason text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY SELECT * FROM pgmatch._column_choices(source, columns, options);
    RETURN QUERY SELECT p.name, NULL, NULL, p.reason FROM pgmatch._offered_paths(source, columns, options) p;
    RETURN QUERY SELECT t.name, NULL, NULL, t.reason FROM pgmatch._offered_tables(source) t;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._offered_paths(source regclass, columns text[], options jsonb)
RETURNS TABLE (name text, reason text)
LANGUAGE sql AS $$
    SELECT i.name, format('a common key; name it among the columns to match on it as %s', i.kind)
    FROM pgmatch._infer(source, ARRAY(
        SELECT path FROM unnest(pgmatch._column_names(source)) c, unnest(CASE
            WHEN pgmatch._holds_json(source, c) AND c <> ALL (pgmatch._texts(options -> 'exclude'))
                 AND has_column_privilege(source, c, 'SELECT') THEN pgmatch._common_paths(source, c) END) path
        WHERE path <> ALL (columns || pgmatch._names_in(options -> 'kinds')))) i
    WHERE i.kind IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION pgmatch._column_choices(source regclass, columns text[], options jsonb)
RETURNS TABLE (column_name text, kind text, style text, reason text)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmatch._check_options(options, '{matcher,creation,source}');
    PERFORM pgmatch._check_columns(source, columns || pgmatch._texts(options -> 'exclude')
        || pgmatch._names_in(options -> 'kinds') || pgmatch._names_in(options -> 'similarities')
        || pgmatch._steering_columns(options) || pgmatch._watched(pgmatch._names_in(options -> 'golden'), options)
        || pgmatch._texts(options -> 'key'));
    RETURN QUERY
    WITH listed AS (
        SELECT c.name, c.position, CASE
            WHEN c.name = ANY (pgmatch._texts(options -> 'exclude')) THEN 'excluded'
            WHEN c.name = ANY (columns) THEN NULL
            WHEN columns IS NOT NULL THEN 'not among the chosen columns'
            WHEN options -> 'kinds' ? c.name THEN NULL
            WHEN c.name = ANY (pgmatch._key_of(source, options)) THEN 'the key'
            WHEN c.name = ANY (pgmatch._steering_columns(options)) THEN 'filters or blocks the rows'
        END AS left_out
        FROM unnest(pgmatch._columns_and_paths(source, columns || pgmatch._names_in(options -> 'kinds')))
            WITH ORDINALITY c(name, position)
    )
    SELECT l.name, i.kind, i.style, coalesce(l.left_out, i.reason)
    FROM listed l LEFT JOIN pgmatch._infer(
        source, ARRAY(SELECT name FROM listed WHERE left_out IS NULL ORDER BY position),
        pgmatch._chosen_kinds(columns, options)) i USING (name)
    ORDER BY l.position;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._chosen_kinds(columns text[], options jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_object_agg(name, 'auto'::text), '{}') || coalesce(nullif(options -> 'kinds', 'null'), '{}')
    FROM unnest(columns) name
$$;

CREATE OR REPLACE FUNCTION pgmatch._choose_fields(source regclass, columns text[], options jsonb) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    fields text[];
    matched text;
    left_out text;
BEGIN
    SELECT array_agg(column_name) FILTER (WHERE kind IS NOT NULL),
           string_agg(format('%s (%s)', column_name, kind), ', ') FILTER (WHERE kind IS NOT NULL),
           string_agg(format('%s (%s)', column_name, reason), ', ') FILTER (WHERE kind IS NULL)
    INTO fields, matched, left_out
    FROM pgmatch._column_choices(source, columns, options);
    PERFORM pgmatch._check_fields(source, fields, format('Left out: %s. Name the columns to use.', left_out));
    RAISE NOTICE 'matching on %', matched || coalesce('; leaving out ' || left_out, '');
    RETURN fields;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._check_fields(source regclass, fields text[], hint_if_none text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(cardinality(fields), 0) = 0 THEN
        PERFORM pgmatch._fail('invalid_table_definition', format('%s has no column to match on', source), hint_if_none);
    ELSIF cardinality(fields) > pgmatch._limit('columns') THEN
        PERFORM pgmatch._fail('too_many_columns',
            format('%s columns are more than the %s that can be matched', cardinality(fields),
                pgmatch._limit('columns')),
            'Name the columns that identify a row.');
    END IF;
END $$;
