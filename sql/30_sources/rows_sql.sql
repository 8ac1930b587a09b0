-- The SQL that reads a source's rows.
-- Values pass through concat(), which calls a type's output function and never a cast.

-- {stored column name: its name now}. A column is found by name, else by position, and is absent if it was dropped.
CREATE OR REPLACE FUNCTION pgmatch._current_columns(source pgmatch._source) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    present text[] := ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = source.relation AND attnum > 0);
BEGIN
    RETURN (
        SELECT jsonb_strip_nulls(jsonb_object_agg(stored.key, CASE
            WHEN stored.key = ANY (present) THEN stored.key
            WHEN source.relation::oid = source.relation_oid THEN (
                SELECT attname::text COLLATE "default" FROM pg_attribute
                WHERE attrelid = source.relation AND attnum = stored.value::smallint
                  AND NOT attisdropped AND NOT source.attnums ? attname)
            END))
        FROM jsonb_each_text(source.attnums) stored);
END $$;

-- Case is folded for the likes of cities. With a digit in it the value may be a case-sensitive tenant id.
CREATE OR REPLACE FUNCTION pgmatch._block(value text) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT hashtextextended(
        CASE WHEN value ~ '[0-9]' THEN value ELSE lower(btrim(value) COLLATE pgmatch._unicode) END, 0)
$$;

CREATE OR REPLACE FUNCTION pgmatch._digest(raw text[], block bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT hash_array_extended(raw, block) $$;

-- The SQL for a row's id. `names` maps the stored column names to the present ones.
CREATE OR REPLACE FUNCTION pgmatch._key_sql(source pgmatch._source, names jsonb, prefix text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    parts text[];
BEGIN
    FOR i IN 1 .. cardinality(source.key_columns) LOOP
        parts[i] := format(CASE
            WHEN source.key_types[i] = 'bpchar' THEN 'rtrim(concat(%s%I))'
            WHEN source.key_types[i] = 'caseless' THEN 'lower(concat(%s%I) COLLATE pgmatch._unicode)'
            WHEN source.key_types[i] = 'bigint' AND cardinality(source.key_columns) > 1 THEN 'concat(%s%I)::bigint'
            ELSE 'concat(%s%I)' END, prefix, names ->> source.key_columns[i]);
    END LOOP;
    RETURN CASE cardinality(parts) WHEN 1 THEN parts[1]
           ELSE format('jsonb_build_array(%s)::text', array_to_string(parts, ', ')) END;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._has_key_sql(source pgmatch._source, names jsonb) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    parts text[];
BEGIN
    FOR i IN 1 .. cardinality(source.key_columns) LOOP
        parts[i] := format('t.%I', names ->> source.key_columns[i]);
    END LOOP;
    RETURN format('num_nulls(%s) = 0', array_to_string(parts, ', '));
END $$;

-- A query that gives (key, block, raw) for the rows of `relation` that have a key and pass the filter. `relation` has
-- the alias t.
CREATE OR REPLACE FUNCTION pgmatch._rows_sql(
    source pgmatch._source, fields text[], relation text, extra text DEFAULT ''
) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    names jsonb := pgmatch._current_columns(source);
    raw text[];
    name text;
    parts text;
BEGIN
    FOREACH name IN ARRAY fields LOOP
        parts := NULL;
        FOR i IN 0 .. coalesce(jsonb_array_length(source.columns -> name), 0) - 1 LOOP
            parts := concat(parts, ', ' || pgmatch._value_sql(
                source.relation, pgmatch._present_name(names, source.columns -> name ->> i)));
        END LOOP;
        raw := raw || coalesce('concat_ws('' ''' || nullif(parts, '') || ')', '''''');
    END LOOP;
    IF source.options ? 'alias_of' THEN
        raw := raw || format('concat(%s)', pgmatch._value_sql(
            source.relation, pgmatch._present_name(names, source.options ->> 'alias_of')));
    ELSIF source.links <> '{}' THEN
        raw := raw || ''''''::text;
    END IF;
    IF source.links <> '{}' THEN
        raw := raw || ARRAY(
            SELECT CASE WHEN c.field IS NULL THEN pgmatch._link_sql(source, c.related, names)
                        ELSE raw[array_position(fields, c.field)] END
            FROM pgmatch._extra_cells(source, fields) c ORDER BY c.place);
    END IF;
    RETURN format(
        'SELECT %s COLLATE "default" AS key, %s AS block, ARRAY[%s] COLLATE "default" AS raw %s FROM %s WHERE %s',
        pgmatch._key_sql(source, names, 't.'),
        CASE WHEN source.options ? 'block_by'
            THEN format('pgmatch._block(concat(%s) COLLATE "default")', pgmatch._value_sql(
                source.relation, pgmatch._present_name(names, source.options ->> 'block_by')))
            ELSE '0::bigint' END,
        array_to_string(raw, ', '), extra, relation, pgmatch._has_key_sql(source, names))
        || CASE WHEN source.options -> 'filter' <> '{}' THEN ' AND ' || pgmatch._filter_sql(source, names) ELSE '' END;
END $$;

-- A query that gives (key, raw, times) for the rows of a related table that hold any value.
CREATE OR REPLACE FUNCTION pgmatch._parts_sql(related pgmatch._source, relation text, times integer) RETURNS text
LANGUAGE sql STABLE STRICT AS $$
    SELECT format('SELECT key COLLATE "C", raw COLLATE "C", %s AS times FROM (%s OFFSET 0) r WHERE '''' <> ANY (raw)',
                  times, pgmatch._rows_sql(related, pgmatch._names_in(related.columns), relation))
$$;

-- The text of one key column within an id.
CREATE OR REPLACE FUNCTION pgmatch._key_part(source pgmatch._source, id text, part integer) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE cardinality(source.key_columns) WHEN 1 THEN id ELSE format('(%s::jsonb ->> %s)', id, part - 1) END
$$;
