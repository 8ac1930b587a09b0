-- A source's rows by id: from the build's copy and the queue, and from the table only where those may be behind.

-- An id as pgmatch spells it, from any spelling that the key's types accept. NULL if they accept none.
CREATE OR REPLACE FUNCTION pgmatch._spelt_ids(source pgmatch._source, ids text[]) RETURNS TABLE (asked text, key text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    typed text;
    valid text;
BEGIN
    SELECT string_agg(format('%s::%s AS %I', part, type, name), ', '),
           string_agg(format('pg_input_is_valid(%s, %L)', part, type), ' AND ') INTO typed, valid
    FROM unnest(source.key_columns, source.key_types) WITH ORDINALITY k(name, type, position),
         pgmatch._key_part(source, 'given.id', position::integer) part;
    IF cardinality(source.key_columns) > 1 THEN
        ids := ARRAY(SELECT id FROM unnest(ids) id WHERE pg_input_is_valid(id, 'jsonb'));
    END IF;
    RETURN QUERY EXECUTE format(
        'SELECT given.id, %s COLLATE "default"
         FROM (SELECT * FROM unnest($1) given(id) WHERE %s GROUP BY 1 OFFSET 0) given, LATERAL (SELECT %s) t',
        pgmatch._key_sql(source, jsonb_object(source.key_columns, source.key_columns), 't.'), valid, typed) USING ids;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._refuse_unapproved_policies(source pgmatch._source) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- The guard comes here in users' writes, so a plain table is let through by one small query.
    IF EXISTS (SELECT FROM pg_class WHERE oid = source.relation AND (relrowsecurity OR relkind = 'v')) THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', refusal, 'The matcher is paused until then.')
        FROM pgmatch._unapproved_policies(source.relation, source.options) refusal WHERE refusal IS NOT NULL;
    END IF;
END $$;

-- The rows with these ids, from the table itself.
CREATE OR REPLACE FUNCTION pgmatch._rows_in_table(source pgmatch._source, fields text[], ids text[])
RETURNS TABLE (key text, block bigint, raw text[], asked text)
LANGUAGE plpgsql AS $$
DECLARE
    names jsonb := pgmatch._current_columns(source);
    tests text[];
    name text;
    type regtype;
    part text;
BEGIN
    PERFORM pgmatch._refuse_unapproved_policies(source);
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
    RETURN QUERY EXECUTE format('SELECT DISTINCT ON (asked) key, block, whole[:$3], asked FROM (%s) r',
        pgmatch._whole_sql(source, fields,
            'SELECT * FROM pgmatch._query($1, $2) AS r(key text, block bigint, raw text[], asked text)', true))
    USING source.relation, pgmatch._rows_sql(source, fields,
        format('unnest(%L::text[]) k(asked) JOIN %s t ON %s', ids, source.relation, array_to_string(tests, ' AND ')),
        ', k.asked'), cardinality(fields);
END $$;

-- A key can have begun to repeat since the last look at the source. Its first row stands for it until the next.
CREATE OR REPLACE FUNCTION pgmatch._own_rows_sql(source pgmatch._source, fields text[]) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format(CASE WHEN pgmatch._is_unique(source.relation, source.key_columns) THEN '%s' ELSE
        'WITH numbered AS (SELECT *, row_number() OVER () AS at FROM (%s) r)
         SELECT key, block, raw FROM (SELECT DISTINCT ON (key) * FROM numbered ORDER BY key, at) r ORDER BY at' END,
        pgmatch._rows_sql(source, fields, source.relation || ' t'))
$$;

CREATE OR REPLACE FUNCTION pgmatch._all_rows(source pgmatch._source, fields text[])
RETURNS TABLE (key text, block bigint, raw text[])
LANGUAGE sql ROWS 100000 AS $$
    SELECT * FROM pgmatch._query(source.relation, pgmatch._own_rows_sql(source, fields))
        AS r(key text, block bigint, raw text[])
    WHERE source.links = '{}'
    UNION ALL
    SELECT * FROM pgmatch._all_whole_rows(source, fields) WHERE source.links <> '{}'
$$;

-- The last queued word on a row, if there is any that this build can read.
CREATE OR REPLACE FUNCTION pgmatch._last_entry(build pgmatch._build, of_source smallint, of_key text)
RETURNS TABLE (gone boolean, digest bigint, block bigint, raw text[])
LANGUAGE sql STABLE AS $$
    SELECT q.gone, q.digest, q.block, q.raw FROM queue q
    WHERE (q.key, q.source) = (of_key, of_source) AND NOT q.superseded
      AND (q.gone OR q.raw IS NOT NULL AND q.layout = (_last_entry.build).layout)
    ORDER BY q.id DESC LIMIT 1
$$;

-- The files that hold the rows of the matcher's sources. A truncated, rewritten or dropped table loses its file.
CREATE OR REPLACE FUNCTION pgmatch._files(matcher_id integer) RETURNS oid[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT c.relfilenode FROM pgmatch._table s, pgmatch._tables(s.relation) t, pg_class c
                 WHERE s.matcher = matcher_id AND c.oid = t);
END $$;

-- The matched values of the rows with these ids, in the order of the build's fields, or the matcher's if it has none.
CREATE OR REPLACE FUNCTION pgmatch._rows(source pgmatch._source, ids text[])
RETURNS TABLE (key text, raw text[], asked text)
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE
    matcher pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE m.id = (_rows.source).matcher);
    build pgmatch._build := pgmatch._build_in_use(matcher.id);
    origin constant smallint := source.number;
    missing text[] := ids;
    known record;
BEGIN
    PERFORM pgmatch._refuse_unapproved_policies(source);
    IF matcher.model IS NOT NULL THEN
        missing := '{}';
        FOR known IN
            SELECT i.asked, k.key, CASE
                       WHEN q.gone IS NULL THEN r.raw
                       WHEN pgmatch._completes(build, _rows.source)
                           THEN (SELECT p.raw FROM pgmatch._present_rows(build, _rows.source, ARRAY[k.key]) p)
                       ELSE q.raw END AS raw
            FROM (SELECT DISTINCT unnest(ids)) i(asked)
            LEFT JOIN pgmatch._spelt_ids(_rows.source, ids) k USING (asked)
            LEFT JOIN LATERAL pgmatch._last_entry(build, origin, k.key) q ON true
            LEFT JOIN LATERAL (
                SELECT m.record FROM members m WHERE (m.source, m.key) = (origin, k.key) OFFSET 0) m ON true
            LEFT JOIN LATERAL (SELECT r.raw FROM rows r WHERE r.id = m.record OFFSET 0) r ON true
        LOOP
            IF known.raw IS NULL THEN
                missing := missing || known.asked;
            ELSE
                key := known.key;
                raw := known.raw[:cardinality(build.fields)];
                asked := known.asked;
                RETURN NEXT;
            END IF;
        END LOOP;
    END IF;
    -- The copy may be behind, or the key's type may have further spellings, as citext has.
    IF missing <> '{}' AND (matcher.model IS NULL OR pgmatch._can_query(source.relation)) THEN
        RETURN QUERY
        SELECT r.key, r.raw, r.asked
        FROM pgmatch._rows_in_table(_rows.source, coalesce(build.fields, matcher.fields), missing) r;
    END IF;
END $$;

-- Whether the table can be queried in this transaction. A reader needs one that may write.
CREATE OR REPLACE FUNCTION pgmatch._can_query(relation regclass) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM pg_class WHERE oid = relation) AND CASE pgmatch._route(relation)
        WHEN 'direct' THEN true
        WHEN 'reader' THEN NOT current_setting('transaction_read_only')::boolean
        ELSE false END
$$;

-- The stored spelling of each id, in order. An id that names no row is an error.
CREATE OR REPLACE FUNCTION pgmatch._stored_ids(source pgmatch._source, ids text[]) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    keys text[];
BEGIN
    SELECT coalesce(array_agg(r.key ORDER BY given.position), '{}') INTO keys
    FROM unnest(ids) WITH ORDINALITY given(id, position)
    LEFT JOIN pgmatch._rows(source, ids) r ON r.asked = given.id;
    IF array_position(keys, NULL) IS NOT NULL THEN
        PERFORM pgmatch._fail('no_data_found',
            format('source %L has no row with id %L', source.name, ids[array_position(keys, NULL)]),
            format('An id is the row''s key (%s) as text%s.', array_to_string(source.key_columns, ', '),
                   CASE WHEN cardinality(source.key_columns) > 1 THEN ', in a JSON array' END));
    END IF;
    RETURN keys;
END $$;

CREATE OR REPLACE FUNCTION pgmatch.source_rows(name text, source text, ids text[])
RETURNS TABLE (id text, record jsonb)
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher pgmatch._matcher := pgmatch._open(name, 'read');
    origin pgmatch._source := pgmatch._source_named(matcher, source);
    -- After the matched columns have changed, the copy has the old ones until the rebuild ends.
    copied boolean := (pgmatch._build_in_use(matcher.id)).layout IS NOT DISTINCT FROM matcher.layout;
BEGIN
    RETURN QUERY
    SELECT r.asked, jsonb_object(matcher.fields, array_replace(r.raw, '', NULL)) FROM (
        SELECT asked, raw FROM pgmatch._rows(origin, ids) WHERE copied
        UNION ALL SELECT asked, raw FROM pgmatch._rows_in_table(origin, matcher.fields, ids) WHERE NOT copied) r;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._has_more_rows(relation regclass, than bigint) RETURNS boolean
LANGUAGE sql AS $$
    SELECT more FROM pgmatch._query(relation,
        format('SELECT EXISTS (SELECT FROM %s OFFSET %s) AS more', relation, than))
        AS r(more boolean)
$$;
