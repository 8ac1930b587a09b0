-- Reading a source's rows. Values pass through concat(), which calls a type's output function and never a cast.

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
    SELECT hashtextextended(CASE WHEN value ~ '[0-9]' THEN value ELSE lower(btrim(value)) END, 0)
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
            WHEN source.key_types[i] = 'bigint' AND cardinality(source.key_columns) > 1 THEN 'concat(%s%I)::bigint'
            ELSE 'concat(%s%I)' END, prefix, names ->> source.key_columns[i]);
    END LOOP;
    RETURN CASE cardinality(parts) WHEN 1 THEN parts[1]
           ELSE format('jsonb_build_array(%s)::text', array_to_string(parts, ', ')) END;
END $$;

-- A query that gives (key, block, raw) for the rows of `relation` that pass the filter. `relation` has the alias t.
CREATE OR REPLACE FUNCTION pgmatch._reader(source pgmatch._source, fields text[], relation text, extra text DEFAULT '')
RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    names jsonb := pgmatch._current_columns(source);
    raw text[];
    field text;
    parts text;
BEGIN
    FOREACH field IN ARRAY fields LOOP
        parts := NULL;
        FOR i IN 0 .. coalesce(jsonb_array_length(source.columns -> field), 0) - 1 LOOP
            parts := concat(parts, ', t.' || quote_ident(names ->> (source.columns -> field ->> i)));
        END LOOP;
        raw := raw || coalesce('concat_ws('' ''' || nullif(parts, '') || ')', '''''');
    END LOOP;
    RETURN format('SELECT %s COLLATE "default" AS key, %s AS block, ARRAY[%s] COLLATE "default" AS raw %s FROM %s',
        pgmatch._key_sql(source, names, 't.'),
        CASE WHEN source.options ? 'block_by'
            THEN format('pgmatch._block(concat(t.%I) COLLATE "default")', names ->> (source.options ->> 'block_by'))
            ELSE '0::bigint' END,
        array_to_string(raw, ', '), extra, relation)
        || CASE WHEN source.options -> 'filter' <> '{}'
            THEN ' WHERE ' || pgmatch._filter_sql(source.options -> 'filter', names) ELSE '' END;
END $$;

-- The text of one key column within an id.
CREATE OR REPLACE FUNCTION pgmatch._key_part(source pgmatch._source, id text, part integer) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE cardinality(source.key_columns) WHEN 1 THEN id ELSE format('(%s::jsonb ->> %s)', id, part - 1) END
$$;

-- The rows with these ids, as they are now. `asked` may spell an id in any way that the key's types accept.
CREATE OR REPLACE FUNCTION pgmatch._rows(source pgmatch._source, fields text[], ids text[])
RETURNS TABLE (key text, block bigint, raw text[], asked text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    names jsonb := pgmatch._current_columns(source);
    refusal text := pgmatch._unapproved_policies(source.relation, source.options);
    tests text[];
    name text;
    type regtype;
    part text;
BEGIN
    IF refusal IS NOT NULL THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', refusal, 'The matcher is paused until then.');
    END IF;
    FOR i IN 1 .. cardinality(source.key_columns) LOOP
        name := names ->> source.key_columns[i];
        type := pgmatch._base_type(source.relation, name);
        part := pgmatch._key_part(source, 'k.asked', i);
        -- Without the cast, an operator that a user wrote for the column's domain would be the closer match.
        tests[i] := CASE WHEN type IS NULL THEN format('concat(t.%I) = %s', name, part) ELSE format(
            't.%1$I::%4$s OPERATOR(%2$s.=) CASE WHEN pg_input_is_valid(%3$s, %4$L) THEN %3$s::%4$s END',
            name, (SELECT typnamespace::regnamespace FROM pg_type WHERE oid = type), part, format_type(type, -1)) END;
    END LOOP;
    IF cardinality(source.key_columns) > 1 THEN
        ids := ARRAY(SELECT id FROM unnest(ids) id WHERE pg_input_is_valid(id, 'jsonb'));
    END IF;
    RETURN QUERY EXECUTE format('SELECT DISTINCT ON (asked) * FROM (%s) r', pgmatch._reader(
        source, fields, format('unnest($1) k(asked) JOIN %s t ON %s', source.relation, array_to_string(tests, ' AND ')),
        ', k.asked')) USING ids;
END $$;

-- The stored spelling of each id, in order. An id that names no row is an error.
CREATE OR REPLACE FUNCTION pgmatch._stored_ids(source pgmatch._source, ids text[]) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    keys text[];
BEGIN
    SELECT coalesce(array_agg(r.key ORDER BY given.position), '{}') INTO keys
    FROM unnest(ids) WITH ORDINALITY given(id, position)
    LEFT JOIN pgmatch._rows(source, '{""}', ids) r ON r.asked = given.id;
    IF array_position(keys, NULL) IS NOT NULL THEN
        PERFORM pgmatch._fail('no_data_found',
            format('source %L has no row with id %L', source.name, ids[array_position(keys, NULL)]),
            format('An id is the row''s primary key (%s) as text%s.', array_to_string(source.key_columns, ', '),
                   CASE WHEN cardinality(source.key_columns) > 1 THEN ', in a JSON array' END));
    END IF;
    RETURN keys;
END $$;

CREATE OR REPLACE FUNCTION pgmatch.source_rows(name text, source text, ids text[])
RETURNS TABLE (id text, record jsonb)
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher pgmatch._matcher := pgmatch._open(name, 'read');
BEGIN
    RETURN QUERY
    SELECT r.asked, jsonb_object(matcher.fields, array_replace(r.raw, '', NULL))
    FROM pgmatch._rows(pgmatch._source_named(matcher, source), matcher.fields, ids) r;
END $$;

-- Normalises one record. Bulk steps use _store_records, which has the planner resolve each kind once.
CREATE OR REPLACE FUNCTION pgmatch._normalise_record(build pgmatch._build, source smallint, raw text[]) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    norm text[];
    value text;
BEGIN
    FOR i IN 1 .. cardinality(build.kinds) LOOP
        value := left(raw[i], pgmatch._limit('value_length'));
        norm[i] := pgmatch._normalise(build.kinds[i], build.styles -> source::text ->> (i - 1), value);
    END LOOP;
    RETURN norm;
END $$;

-- Normalises one source's staged rows in a range of ids, into `records`.
CREATE OR REPLACE FUNCTION pgmatch._store_records(build pgmatch._build, source smallint, first_id bigint, last_id bigint)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (
        SELECT format(
            'INSERT INTO records (id, digest, block, source, key, norm)
             SELECT id, digest, block, $1, key, ARRAY[%s]
             FROM (SELECT id, pgmatch._digest(raw, block) AS digest, block, key, %s
                   FROM staged WHERE source = $1 AND id BETWEEN $2 AND $3 OFFSET 0) s',
            string_agg(format('pgmatch._normalise(%L, %L, v%s)',
                              build.kinds[i], build.styles -> source::text ->> (i - 1), i), ', ' ORDER BY i),
            string_agg(format('left(raw[%1$s], %2$s) AS v%1$s', i, pgmatch._limit('value_length')), ', '))
        FROM generate_subscripts(build.kinds, 1) i)
    USING source, first_id, last_id;
END $$;
