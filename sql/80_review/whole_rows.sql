-- The rest of a row, for a person who must judge it.

-- A test that a key column has one of these values. It uses the column's index where the type is PostgreSQL's own,
-- and never a cast or an operator that a user wrote.
CREATE OR REPLACE FUNCTION pgmatch._key_among(relation regclass, key_column text, wanted text[]) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce(
        (SELECT format('%1$I::%2$s = ANY (%3$L::%2$s[])', key_column, format_type(oid, -1), wanted) FROM pg_type
         WHERE oid = pgmatch._base_type(relation, key_column) AND typnamespace = 'pg_catalog'::regnamespace),
        format('concat(%I) = ANY (%L::text[])', key_column, wanted))
$$;

-- The columns of some rows that no field compares, as {column: value}. pgmatch keeps no copy of them, so they are read
-- from the table with the caller's own rights. A row or a column that the caller may not read is left out.
CREATE OR REPLACE FUNCTION pgmatch._uncompared_values(name text, source text, ids text[])
RETURNS TABLE (id text, cells json)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp @text_forms@ AS $$
DECLARE
    origin pgmatch.sources := (SELECT s FROM pgmatch.sources s
                               WHERE s.matcher = name AND s.source = _uncompared_values.source);
    -- The caller who could be pgmatch's owner needs the same protection from the table's owner.
    as_owner constant boolean := pg_has_role(pgmatch._owner(), 'MEMBER');
    columns text[];
    by_key text;
BEGIN
    columns := ARRAY(
        SELECT attname FROM pg_attribute
        WHERE attrelid = origin.relation AND attnum > 0 AND NOT attisdropped AND attname <> ALL (origin.key_columns)
          AND has_column_privilege(attrelid, attnum, 'SELECT') AND attname NOT IN (
              SELECT column_name FROM pgmatch.fields f
              WHERE (f.matcher, f.source) = (name, origin.source) AND related IS NULL)
        ORDER BY attnum);
    SELECT string_agg(pgmatch._key_among(origin.relation, key, CASE WHEN cardinality(origin.key_columns) = 1 THEN ids
                          ELSE ARRAY(SELECT whole::jsonb ->> (place::integer - 1) FROM unnest(ids) whole) END), ' AND ')
    INTO by_key FROM unnest(origin.key_columns) WITH ORDINALITY k(key, place);
    RETURN QUERY
    SELECT r.key, json_object(columns, r.texts) FROM pgmatch._query(origin.relation, format(
        'SELECT %s COLLATE "default" AS key, ARRAY[%s]::text[] AS texts FROM %s WHERE %s', origin.id_expression,
        (SELECT string_agg(format('left(concat(%I), 2000) COLLATE "default"', c), ', ') FROM unnest(columns) c),
        origin.relation, by_key), as_owner) AS r(key text, texts text[])
    WHERE r.key = ANY (ids);
EXCEPTION WHEN insufficient_privilege OR object_not_in_prerequisite_state OR undefined_column THEN
    RETURN;  -- the last is a key that was renamed since a worker looked
END $$;
