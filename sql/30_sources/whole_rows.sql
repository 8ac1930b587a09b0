-- A source's rows together with the values of its related tables.
--
-- A trigger knows only its own table's values, and must not query another (readers.sql says why). So pgmatch keeps the
-- related rows as `parts`, and *completes* a row from those. After its fields, a row has extra cells for what that
-- takes: its links, and its own values of the fields that it shares with a related table. So it can be completed again.

-- Whether the related table's key is the id of the source's row, as a child's usually is.
CREATE OR REPLACE FUNCTION pgmatch._links_by_id(source pgmatch._source, related pgmatch._source) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT source.links -> related.number::text = to_jsonb(source.key_columns) AND related.key_types = source.key_types
$$;

-- Each extra cell holds either the link to a related table or the source's own value of a field. They follow the
-- cell of the listing (50_worker/aliases.sql).
CREATE OR REPLACE FUNCTION pgmatch._extra_cells(source pgmatch._source, fields text[])
RETURNS TABLE (place bigint, related pgmatch._source, field text)
LANGUAGE plpgsql STABLE ROWS 2 AS $$
BEGIN
    RETURN QUERY
    WITH others AS (SELECT r FROM pgmatch._related_to(source) r)
    SELECT cardinality(fields) + 1 + row_number() OVER (ORDER BY (c.r).number, c.at), c.r, c.name FROM (
        SELECT r, NULL AS name, NULL AS at FROM others WHERE NOT pgmatch._links_by_id(source, r)
        UNION ALL
        SELECT NULL, f.* FROM unnest(fields) WITH ORDINALITY f(name, at)
        WHERE source.columns ? f.name AND EXISTS (SELECT FROM others WHERE (r).columns ? f.name)) c;
END $$;

-- The SQL for the source's end of a link, over its table t.
CREATE OR REPLACE FUNCTION pgmatch._link_sql(source pgmatch._source, related pgmatch._source, names jsonb) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    related.key_columns := pgmatch._texts(source.links -> related.number::text);
    RETURN format('CASE WHEN %s THEN %s END',
                  pgmatch._has_key_sql(related, names), pgmatch._key_sql(related, names, 't.'));
END $$;

-- The SQL for the same in a stored row, which has the columns key and raw.
CREATE OR REPLACE FUNCTION pgmatch._stored_link_sql(source pgmatch._source, fields text[], related_number smallint)
RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT format('raw[%s]', place) FROM pgmatch._extra_cells(source, fields)
                     WHERE (related).number = related_number), 'key');
END $$;

-- The fields that hold an array: those of a child table, and those that several tables give values to.
CREATE OR REPLACE FUNCTION pgmatch._gathered_fields(source pgmatch._source) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT field FROM pgmatch._related_to(source) r, jsonb_object_keys(r.columns) field
                 GROUP BY field HAVING bool_or(r.several) OR count(*) > 1 OR source.columns ? field);
END $$;

-- A join that gives each row of `own` the related table's values: an array v1, v2, ... for each of its fields. The
-- arrays are in one order and keep their nulls, so that the second street stays beside the second town.
CREATE OR REPLACE FUNCTION pgmatch._join_parts_sql(related pgmatch._source, link text, few boolean, changes text)
RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format($sql$
        LEFT JOIN LATERAL (
            SELECT key, %2$s FROM (
                SELECT key, raw FROM (SELECT related, key, raw, times FROM parts
                                      UNION ALL SELECT related, key, raw, times FROM %3$s) p
                WHERE related = %1$s %4$s GROUP BY key, raw HAVING sum(times) > 0 ORDER BY key, raw) p
            GROUP BY key) r%1$s ON r%1$s.key = own.%5$s
        $sql$, related.number,
        (SELECT string_agg(format('array_agg(nullif(raw[%1$s], '''') ORDER BY raw) AS v%1$s', i), ', ')
         FROM generate_subscripts(pgmatch._names_in(related.columns), 1) i),
        changes, CASE WHEN few THEN 'AND key = own.' || link END, link);
END $$;

-- A query for the rows of the query `own`, which has the columns key and raw, with the further column `whole`.
-- If they are `few`, each looks up its own parts. `changes` is the part_changes that may be read.
CREATE OR REPLACE FUNCTION pgmatch._whole_sql(
    source pgmatch._source, fields text[], own text, few boolean, changes text DEFAULT 'part_changes'
) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    gathered constant text[] := pgmatch._gathered_fields(source);
    related pgmatch._source;
    shared record;
    lists text[] := array_fill(NULL::text, ARRAY[cardinality(fields)]);
    given text[];
    joins text;
    at integer;
BEGIN
    FOR related IN SELECT * FROM pgmatch._related_to(source) LOOP
        joins := concat(joins, pgmatch._join_parts_sql(
            related, pgmatch._stored_link_sql(source, fields, related.number), few, changes));
        given := pgmatch._names_in(related.columns);
        FOR i IN 1 .. cardinality(given) LOOP
            at := array_position(fields, given[i]);
            CONTINUE WHEN at IS NULL;
            lists[at] := concat_ws(' || ', lists[at], format('r%s.v%s', related.number, i));
        END LOOP;
    END LOOP;
    FOR shared IN SELECT place, field FROM pgmatch._extra_cells(source, fields) WHERE field IS NOT NULL LOOP
        at := array_position(fields, shared.field);
        lists[at] := format('%s || pgmatch._as_values(own.raw[%s])', lists[at], shared.place);
    END LOOP;
    FOR i IN 1 .. cardinality(fields) LOOP
        lists[i] := CASE
            WHEN lists[i] IS NULL THEN format('own.raw[%s]', i)
            WHEN fields[i] = ANY (gathered)
                THEN format('coalesce((%s)[:%s]::text, '''')', lists[i], pgmatch._limit('values'))
            ELSE format('coalesce((%s)[1], '''')', lists[i]) END;
    END LOOP;
    RETURN format('SELECT own.*, (ARRAY[%s] || own.raw[%s:]) COLLATE "default" AS whole FROM (%s) own %s',
                  array_to_string(lists, ', '), cardinality(fields) + 1, own, joins);
END $$;

-- A source's own cell, which may be an array already. NULL if it is empty.
CREATE OR REPLACE FUNCTION pgmatch._as_values(cell text) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN cell LIKE '{%' AND cell NOT LIKE '{{%' AND pg_input_is_valid(cell, 'text[]')
                THEN nullif(cell::text[], '{}') WHEN cell <> '' THEN ARRAY[cell] END
$$;

CREATE OR REPLACE FUNCTION pgmatch._all_whole_rows(source pgmatch._source, fields text[])
RETURNS TABLE (key text, block bigint, raw text[])
LANGUAGE plpgsql ROWS 100000 SET enable_nestloop = off AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT key, block, whole FROM (%s) r ORDER BY at', pgmatch._whole_sql(source, fields,
        'SELECT * FROM ROWS FROM (pgmatch._query($1, $2) AS (key text, block bigint, raw text[]))
             WITH ORDINALITY r(key, block, raw, at)', false))
    USING source.relation, pgmatch._own_rows_sql(source, fields);
END $$;

-- Whether this build's rows of the source can be completed: they cannot once the matched columns have changed.
CREATE OR REPLACE FUNCTION pgmatch._completes(build pgmatch._build, source pgmatch._source) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT source.links <> '{}'
       AND EXISTS (SELECT FROM pgmatch._matcher WHERE (id, layout) = (build.matcher, build.layout))
$$;

-- The whole rows with these ids as this transaction sees them, in the order of the ids. Given the places of its own
-- `entries` and `changes`, it reads no others, since that could keep SERIALIZABLE writers from committing.
CREATE OR REPLACE FUNCTION pgmatch._present_rows(
    build pgmatch._build, source pgmatch._source, ids text[], entries tid[] DEFAULT NULL, changes tid[] DEFAULT NULL
) RETURNS TABLE (key text, block bigint, raw text[])
LANGUAGE plpgsql STABLE ROWS 5 SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT key, block, whole FROM (%s) r WHERE raw IS NOT NULL ORDER BY at',
        pgmatch._whole_sql(source, build.watched, format($sql$
            SELECT k.*, coalesce(q.block, r.block) AS block, CASE WHEN q.gone IS NULL THEN r.raw ELSE q.raw END AS raw
            FROM unnest($1) WITH ORDINALITY k(key, at) LEFT JOIN LATERAL %s q ON true LEFT JOIN LATERAL (
                SELECT * FROM rows WHERE source = %s AND hashtext(key) = hashtext(k.key) AND key = k.key LIMIT 1
            ) r ON true OFFSET 0
            $sql$, CASE WHEN entries IS NULL THEN 'pgmatch._last_entry($2, $3, k.key)' ELSE
                '(SELECT * FROM (SELECT * FROM queue WHERE ctid = ANY ($4) OFFSET 0) mine
                  WHERE key = k.key ORDER BY id DESC LIMIT 1)' END, source.number),
        true, CASE WHEN changes IS NULL THEN 'part_changes'
                   ELSE '(SELECT * FROM part_changes WHERE ctid = ANY ($5) OFFSET 0) mine' END))
    USING ids, build, source.number, entries, changes;
END $$;
