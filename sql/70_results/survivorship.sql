-- Survivorship: which of an entity's values go into its golden record. The statement is written for the matcher's
-- columns, so that no cell pays for a rule that its column lacks.

-- The fields that one related table gives together with this one, as a street comes with its town. They win or lose
-- together. NULL if there are no others.
CREATE OR REPLACE FUNCTION pgmatch._fields_in_step(matcher_id integer, field text) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT fields FROM pgmatch._related, pgmatch._names_in(columns) fields
    WHERE matcher = matcher_id AND field = ANY (fields) AND cardinality(fields) > 1 ORDER BY number LIMIT 1
$$;

-- A statement has up to three columns for each that it merges, and PostgreSQL allows it 1,664.
CREATE OR REPLACE FUNCTION pgmatch._columns_at_once() RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN 400;

-- That many of the golden view's columns, from the `first`. `field` is a position in a record, and `place` in a row.
CREATE OR REPLACE FUNCTION pgmatch._golden_columns(matcher_row pgmatch._matcher, build pgmatch._build, first integer)
RETURNS TABLE (at bigint, type text, field integer, place integer, rule text, kind text, is_related boolean,
               in_step bigint[], preferred smallint)
LANGUAGE sql STABLE AS $$
    WITH layout AS (
        SELECT at, c ->> 'name' AS name, c ->> 'type' AS type
        FROM jsonb_array_elements(matcher_row.golden) WITH ORDINALITY l(c, at)
        WHERE at >= first AND at < first + pgmatch._columns_at_once())
    SELECT at, type, field, array_position(build.watched, l.name), matcher_row.options -> 'golden' ->> l.name,
           coalesce(build.kinds[field], 'short_text'), l.name = ANY (related),
           (SELECT array_agg(o.at) FROM layout o WHERE o.name = ANY (together)),
           (SELECT number FROM pgmatch._source s
            WHERE matcher = matcher_row.id AND s.name = matcher_row.options -> 'golden' -> l.name ->> 'source')
    FROM pgmatch._related_fields(matcher_row.id) related, layout l, array_position(build.fields, l.name) field,
         pgmatch._fields_in_step(matcher_row.id, l.name) together
$$;

-- A query for the members $1 of the build $2, with cell1, meaning1, cell2 and so on. A value that normalises to nothing
-- is a placeholder, and has no meaning. Nor has one that the view's type cannot hold, as a further source's may be.
CREATE OR REPLACE FUNCTION pgmatch._cells_sql(matcher_row pgmatch._matcher, build pgmatch._build, first integer)
RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$
        SELECT entity, size, record, source, root, recency, %s
        FROM (SELECT *, %s FROM (
                  -- Joining an empty array unpacks the stored one once, which every subscript would otherwise do again.
                  SELECT m.*, r.norm || '{}' AS norm, w.raw || '{}' AS raw, %s AS recency,
                         pgmatch._listing($2, w.raw) IS NOT NULL AS listed
                  FROM members m
                  LEFT JOIN records r ON r.id = m.record AND r.id = ANY ((SELECT $1)::bigint[])
                  LEFT JOIN rows w ON w.id = m.record AND w.id = ANY ((SELECT $1)::bigint[])
                  WHERE m.record = ANY ((SELECT $1)::bigint[]) OFFSET 0) m
              OFFSET 0) m$$,
        string_agg(format(
            'CASE WHEN meaning%1$s IS NOT NULL THEN %2$s END AS cell%1$s, meaning%1$s COLLATE "C"', at, cell), ', '),
        string_agg(format('CASE WHEN %s THEN %s END AS meaning%s',
            CASE type WHEN 'text' THEN 'true' ELSE format('pg_input_is_valid(%s, %L)', cell, type) END,
            CASE WHEN rule = 'union' THEN cell
                 WHEN field = ANY (build.pools) THEN anew
                 WHEN field IS NOT NULL THEN format('CASE WHEN listed THEN %s ELSE norm[%s] END', anew, field)
                 WHEN type = 'text' THEN anew
                 ELSE format($$nullif(%s, '')$$, cell) END, at), ', '),
        coalesce('pgmatch._recency(w.raw[' || array_position(build.watched, matcher_row.options ->> 'recency') || '])',
                 'NULL::text'))
    FROM pgmatch._golden_columns(matcher_row, build, first),
         format('raw[%L::integer]', place) stored,
         format('($2).styles -> source::text ->> %L::integer', field - 1) style,
         LATERAL (SELECT CASE
             WHEN rule = 'union' THEN format('pgmatch._united(%L, %s, ARRAY[%s])', kind, style, stored)
             -- A further source may have one value where the first has a child table.
             WHEN is_related AND type = 'text[]'
                 THEN format($$CASE WHEN NOT starts_with(%1$s, '{') THEN ARRAY[%1$s]::text ELSE %1$s END$$, stored)
             ELSE stored END) c(cell),
         format('pgmatch._meaning(%L, %s, %s)', kind, style, cell) anew
$sql$;

-- The SQL for a cell's merit among those of its entity: an array, of which the greatest wins, and which ends with the
-- record. Ties go to the fuller name, then the more recent row, then a spelling not in capitals.
-- Counting votes in an array needs no sort, but is quadratic, so `large` entities are sorted for each column.
CREATE OR REPLACE FUNCTION pgmatch._merit_sql(
    at bigint, rule text, kind text, in_step bigint[], preferred smallint, large boolean
) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format('CASE WHEN %s IS NOT NULL THEN ARRAY[%s]::bigint[] END', meaning, concat_ws(', ',
        '(source = ' || preferred || ')::integer',
        format(CASE WHEN rule = 'most_recent' THEN '0'
                    WHEN rule = 'longest' THEN 'length(%s)'
                    WHEN large THEN 'count(*) OVER (PARTITION BY entity, %s)'
                    ELSE 'cardinality(array_positions(array_agg(%1$s) OVER whole, %1$s))' END, meaning),
        CASE WHEN rule IS DISTINCT FROM 'most_recent' AND kind = ANY (@kinds:person@)
             THEN format('length(%s)', meaning) END,
        'rank() OVER whole',
        CASE WHEN rule IS DISTINCT FROM 'most_recent' AND in_step IS NULL
             THEN format('(cell%1$s <> upper(cell%1$s))::integer', at) END,
        'record'))
    FROM (SELECT coalesce(
              'nullif(concat_ws(chr(9), ' || string_agg(format($$'%1$s ' || meaning%1$s$$, part), ', ') || $$), '')$$,
              'meaning' || at)
          FROM unnest(in_step) part) m(meaning)
$sql$;

CREATE OR REPLACE FUNCTION pgmatch._winner(merit bigint[]) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN merit[cardinality(merit)];

-- A query for the golden records of the members $1, with the columns from the `first` on.
CREATE OR REPLACE FUNCTION pgmatch._golden_records_sql(
    matcher_row pgmatch._matcher, build pgmatch._build, first integer, large boolean
) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$
        WITH cells AS MATERIALIZED (%1$s), judged AS (
            SELECT entity, size, record, root, %2$s, %3$s FROM cells WHERE size > 1
            WINDOW whole AS (PARTITION BY entity ORDER BY recency NULLS FIRST
                             ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))
        SELECT record, entity, size, ARRAY[%2$s], NULL FROM cells WHERE size = 1
        UNION ALL
        SELECT min(record) FILTER (WHERE root), entity, max(size), ARRAY[%4$s], ARRAY[%5$s]
        FROM judged GROUP BY entity HAVING bool_or(root)$$,
        pgmatch._cells_sql(matcher_row, build, first),
        string_agg('cell' || at, ', ' ORDER BY at),
        string_agg(pgmatch._merit_sql(at, rule, kind, in_step, preferred, large) || ' AS merit' || at, ', '),
        string_agg(CASE rule WHEN 'union' THEN format('coalesce(%s, %s)', united, best) ELSE best END,
                   ', ' ORDER BY at),
        string_agg(winner, ', ' ORDER BY at))
    FROM pgmatch._golden_columns(matcher_row, build, first),
         format('pgmatch._winner(max(merit%s))', at) winner,
         format('(array_agg(cell%s))[array_position(array_agg(record), %s)]', at, winner) best,
         format($$pgmatch._united(%L, 'several', array_agg(cell%s ORDER BY record))$$, kind, at) united
$sql$;

-- Writes the golden records of these records' entities, which must be whole.
CREATE OR REPLACE FUNCTION pgmatch._merge_records(
    matcher_row pgmatch._matcher, build pgmatch._build, ids bigint[]
) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_nestloop = off SET enable_hashagg = off SET jit = off
SET work_mem = '64MB' AS $$
DECLARE
    large constant boolean := (SELECT max(size) > 100 FROM members WHERE record = ANY ((SELECT ids)::bigint[]));
BEGIN
    FOR start IN 1 .. jsonb_array_length(matcher_row.golden) BY pgmatch._columns_at_once() LOOP
        EXECUTE format('INSERT INTO golden AS g (record, entity, size, cells, origins) %s %s',
            pgmatch._golden_records_sql(matcher_row, build, start, large),
            CASE WHEN start > 1 THEN 'ON CONFLICT (record) DO UPDATE
                SET cells = g.cells || excluded.cells, origins = g.origins || excluded.origins' END)
        USING ids, build;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._meaning(kind text, style text, value text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    value := left(value, pgmatch._limit('value_length'));
    RETURN pgmatch._normalise(kind, style, value);
END $$;

-- The values in these cells as the text of an array, each in its first spelling and without placeholders.
CREATE OR REPLACE FUNCTION pgmatch._united(kind text, style text, cells text[]) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT array_agg(value ORDER BY position)::text FROM (
        SELECT DISTINCT ON (meaning) value, position
        FROM unnest(ARRAY(
                 SELECT btrim(item) FROM unnest(cells) cell, unnest(CASE
                     WHEN pgmatch._is_several(style) OR kind = 'list' OR cell LIKE '{%}'
                     THEN pgmatch._split_cell(kind, CASE style WHEN ',' THEN 'several_by_commas' ELSE style END, cell)
                     ELSE ARRAY[cell] END) item
             )) WITH ORDINALITY v(value, position),
             pgmatch._meaning(kind, pgmatch._style_of_one(style), value) meaning
        WHERE meaning IS NOT NULL
        ORDER BY meaning, position) spellings
$$;

-- Sorts as text in order of time, for timestamps, dates in any spelling, and version numbers.
CREATE OR REPLACE FUNCTION pgmatch._recency(value text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN value = '' THEN NULL WHEN value ~ '^[0-9]{1,20}$' THEN lpad(value, 20, '0')
                ELSE pgmatch._normalise('date', NULL, value) || value END
$$;
