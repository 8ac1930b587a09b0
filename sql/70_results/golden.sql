-- Golden records: one merged row per entity. They are stored as text and typed by the view, so that the stored form
-- does not change with the user's columns.

-- The columns whose changes matter: the fields, then those that only golden records use.
CREATE OR REPLACE FUNCTION pgmatch._watched(fields text[], options jsonb) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF NOT options ?| '{carry,recency}' THEN
        RETURN fields;
    END IF;
    RETURN fields || ARRAY(
        SELECT name FROM unnest(pgmatch._texts(options -> 'carry') || (options ->> 'recency')) WITH ORDINALITY c(name, at)
        WHERE name IS NOT NULL AND name <> ALL (fields) GROUP BY name ORDER BY min(at));
END $$;

-- [{"name", "type"}] for the columns that the golden view should have. A type that users define is shown as text.
-- A union is an array, and so are a child table's values.
CREATE OR REPLACE FUNCTION pgmatch._golden_layout(matcher_row pgmatch._matcher) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('name', c.name, 'type', CASE
        WHEN matcher_row.options -> 'golden' ->> c.name = 'union' AND t.typcategory IS DISTINCT FROM 'A' THEN 'text[]'
        WHEN c.name = ANY (pgmatch._gathered_fields(s)) THEN 'text[]'
        ELSE coalesce(format_type(t.oid, -1), 'text') END) ORDER BY c.at)
    FROM unnest(pgmatch._watched(matcher_row.fields, matcher_row.options - 'recency')) WITH ORDINALITY c(name, at)
    JOIN pgmatch._source s ON (s.matcher, s.number) = (matcher_row.id, 1)
    LEFT JOIN pg_attribute a ON a.attrelid = s.relation AND a.attname = s.columns -> c.name ->> 0
    LEFT JOIN pg_type t ON t.oid = coalesce(pgmatch._base_type(s.relation, a.attname), a.atttypid)
        AND t.typnamespace = 'pg_catalog'::regnamespace AND t.typname <> 'varchar'
$$;

CREATE OR REPLACE FUNCTION pgmatch._check_golden_rules(matcher_row pgmatch._matcher) RETURNS void
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._fail('undefined_column', format('golden records of %L have no column %L', matcher_row.name, key),
                         'Match on it, or list it in the option "carry".')
    FROM jsonb_each(matcher_row.options -> 'golden')
    WHERE key <> ALL (pgmatch._watched(matcher_row.fields, matcher_row.options));
    SELECT pgmatch._source_named(matcher_row, value ->> 'source') FROM jsonb_each(matcher_row.options -> 'golden');
$$;

CREATE OR REPLACE FUNCTION pgmatch._golden_views(matcher_row pgmatch._matcher, source_names text)
RETURNS TABLE (suffix text, comment text, query text)
LANGUAGE sql STABLE AS $$
    SELECT v.* FROM (
        SELECT string_agg(format('cells[%s]::%s AS %I', at, c ->> 'type', CASE
                   WHEN c ->> 'name' IN ('entity_id', 'entity_size') THEN 'source_' ELSE '' END || (c ->> 'name')),
                   ', ' ORDER BY at) AS columns,
               array_agg(c ->> 'name' ORDER BY at) AS names
        FROM jsonb_array_elements(matcher_row.golden) WITH ORDINALITY l(c, at)) layout,
    LATERAL (VALUES
        ('golden', 'One merged row per entity.',
            format('SELECT %s FROM golden', concat_ws(', ', 'entity AS entity_id, size AS entity_size', columns))),
        ('golden_origins', 'The row that each value of a golden record came from.', format(
            'SELECT g.entity AS entity_id, c.name AS column_name, %s[m.source] AS source, m.key AS id
             FROM golden g, unnest(%L::text[], g.cells, g.origins) c(name, cell, origin), members m
             WHERE c.cell IS NOT NULL AND m.record = coalesce(c.origin, g.record)', source_names, names))) v
$$;

-- A view can only gain columns in place. If the user's own views stand on it, it keeps the old ones as they are.
CREATE OR REPLACE FUNCTION pgmatch._reshape_golden(matcher_id integer) RETURNS void
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    matcher_row pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = matcher_id);
    wanted jsonb := pgmatch._golden_layout(matcher_row);
BEGIN
    IF wanted <> matcher_row.golden THEN
        BEGIN
            EXECUTE format('DROP VIEW IF EXISTS pgmatch.%I', matcher_row.name || '_golden');
        EXCEPTION WHEN dependent_objects_still_exist THEN
            wanted := matcher_row.golden || (SELECT coalesce(jsonb_agg(c), '[]') FROM jsonb_array_elements(wanted) c
                                       WHERE NOT matcher_row.golden @> jsonb_build_array(c - 'type'));
        END;
    END IF;
    IF wanted <> matcher_row.golden THEN
        UPDATE pgmatch._matcher SET golden = wanted WHERE id = matcher_id;
        PERFORM pgmatch._create_views(matcher_id);
    END IF;
END $$;

-- The fields that one related table gives together with this one, as a street comes with its town. They win or lose
-- together. NULL if there are no others.
CREATE OR REPLACE FUNCTION pgmatch._fields_in_step(matcher_id integer, field text) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT fields FROM pgmatch._related, pgmatch._names_in(columns) fields
    WHERE matcher = matcher_id AND field = ANY (fields) AND cardinality(fields) > 1 ORDER BY number LIMIT 1
$$;

-- Writes the golden records of these records' entities, which must be whole. A value that normalises to nothing is a
-- placeholder and never wins. Ties go to the fuller name, then the more recent row, then a spelling not in capitals.
CREATE OR REPLACE FUNCTION pgmatch._merge_records(
    matcher_row pgmatch._matcher, build pgmatch._build, ids bigint[]
) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET enable_seqscan = off SET work_mem = '64MB' AS $$
DECLARE
    recency_at integer := array_position(build.watched, matcher_row.options ->> 'recency');
BEGIN
    WITH col AS MATERIALIZED (
        SELECT at::integer, c ->> 'type' AS type, array_position(build.fields, c ->> 'name') AS field,
               array_position(build.watched, c ->> 'name') AS place,
               matcher_row.options -> 'golden' ->> (c ->> 'name') AS rule,
               build.kinds[array_position(build.fields, c ->> 'name')] = ANY (@kinds:person@) AS is_name,
               coalesce(build.kinds[array_position(build.fields, c ->> 'name')], 'short_text') AS kind,
               array_position(build.fields, c ->> 'name') = ANY (build.pools) AS pooled,
               c ->> 'name' = ANY (pgmatch._related_fields(matcher_row.id)) AS is_related,
               (SELECT array_agg(place::integer)
                FROM jsonb_array_elements(matcher_row.golden) WITH ORDINALITY o(other, place)
                WHERE other ->> 'name' = ANY (pgmatch._fields_in_step(matcher_row.id, c ->> 'name'))) AS in_step,
               (SELECT number FROM pgmatch._source s
                WHERE matcher = matcher_row.id
                    AND s.name = matcher_row.options -> 'golden' -> (c ->> 'name') ->> 'source') AS preferred
        FROM jsonb_array_elements(matcher_row.golden) WITH ORDINALITY l(c, at)
    ), whole AS MATERIALIZED (
        -- Joining an empty array unpacks the stored one once, which every subscript would otherwise do again.
        SELECT m.entity, m.size, m.record, m.source, usable.*, pgmatch._recency(m.raw[recency_at]) AS recency
        FROM (SELECT m.*, (SELECT norm || '{}' FROM records WHERE id = m.record) AS norm,
                     (SELECT raw || '{}' FROM rows WHERE id = m.record) AS raw
              FROM members m WHERE m.record = ANY (ids) OFFSET 0) m,
        LATERAL (
            SELECT array_agg(CASE WHEN meaning IS NOT NULL THEN cell END) AS cells, array_agg(meaning) AS meanings
            -- A further source, or a retyped column, may hold a value that the view's type cannot.
            FROM (SELECT cell, CASE WHEN NOT CASE type WHEN 'text' THEN true
                                                       -- A constant type is looked up only once.
                                                       WHEN 'text[]' THEN pg_input_is_valid(cell, 'text[]')
                                                       ELSE pg_input_is_valid(cell, type) END THEN NULL
                                    WHEN rule = 'union' THEN cell
                                    WHEN pooled OR field IS NOT NULL AND pgmatch._listing(build, m.raw) IS NOT NULL
                                        THEN pgmatch._meaning(kind, style, cell)
                                    WHEN field IS NOT NULL THEN m.norm[field]
                                    WHEN type = 'text' THEN pgmatch._meaning(kind, NULL, cell)
                                    ELSE nullif(cell, '') END AS meaning
                  FROM col, LATERAL (SELECT build.styles -> m.source::text ->> (field - 1)) s(style),
                       LATERAL (SELECT CASE
                           WHEN rule = 'union' THEN pgmatch._united(kind, style, ARRAY[m.raw[place]])
                           -- A further source may have one value where the first has a child table.
                           WHEN is_related AND type = 'text[]' AND NOT starts_with(m.raw[place], '{')
                               THEN ARRAY[m.raw[place]]::text
                           ELSE m.raw[place] END) r(cell)
                  OFFSET 0) c) usable
    ), winner AS (
        SELECT DISTINCT ON (entity, at) entity, at, value, record
        FROM (SELECT *, count(*) OVER (PARTITION BY entity, at, meaning) AS votes
              -- OFFSET 0, so that no sort ever holds a copy of a whole row for each of its cells.
              FROM (SELECT w.entity, w.record, w.source, w.recency, col.*, w.cells[at] AS value,
                           CASE WHEN in_step IS NULL THEN w.meanings[at] ELSE (
                               SELECT string_agg(part || ' ' || w.meanings[part], E'\t') FROM unnest(in_step) part)
                           END COLLATE "C" AS meaning
                    FROM whole w CROSS JOIN col WHERE w.size > 1 OFFSET 0) cell) counted
        ORDER BY entity, at, meaning IS NULL, source = preferred DESC,
                 CASE rule WHEN 'most_recent' THEN 0 WHEN 'longest' THEN length(meaning) ELSE votes END DESC,
                 CASE WHEN is_name AND rule IS DISTINCT FROM 'most_recent' THEN length(meaning) END DESC,
                 recency DESC NULLS LAST,
                 rule IS DISTINCT FROM 'most_recent' AND in_step IS NULL AND value = upper(value), record DESC
    ), united AS (
        SELECT w.entity, col.at,
               pgmatch._united(col.kind, 'several', array_agg(w.cells[col.at] ORDER BY w.record)) AS value
        FROM whole w CROSS JOIN col WHERE w.size > 1 AND col.rule = 'union' GROUP BY w.entity, col.at, col.kind
    )
    INSERT INTO golden (record, entity, size, cells, origins)
    SELECT record, entity, size, cells, NULL FROM whole WHERE size = 1
    UNION ALL
    SELECT m.record, entity, m.size, w.cells, w.origins
    FROM (SELECT entity, array_agg(coalesce(u.value, winner.value) ORDER BY at) AS cells,
                 array_agg(record ORDER BY at) AS origins
          FROM winner LEFT JOIN united u USING (entity, at) GROUP BY entity) w,
    LATERAL (SELECT record, size FROM members WHERE entity = w.entity AND root LIMIT 1) m;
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

-- All that golden records depend on, apart from the entities and the build's rows.
CREATE OR REPLACE FUNCTION pgmatch._golden_rules(matcher_row pgmatch._matcher) RETURNS jsonb
LANGUAGE sql STABLE
RETURN jsonb_build_array(matcher_row.golden, matcher_row.options -> 'golden', matcher_row.options -> 'recency');

-- Writes anew the golden records of these records, which make up whole entities.
CREATE OR REPLACE FUNCTION pgmatch._refresh_golden(matcher_id integer, build_number integer, scope bigint[])
RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    matcher_row constant pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = matcher_id);
BEGIN
    -- Once they follow two sets of rules, the next run must write them all, even if the first set is back by then.
    UPDATE pgmatch._build SET golden_rules = NULL
    WHERE (matcher, number) = (matcher_id, build_number) AND golden_rules <> pgmatch._golden_rules(matcher_row);
    DELETE FROM golden WHERE record = ANY (scope);
    PERFORM pgmatch._merge_records(matcher_row, pgmatch._build_numbered(matcher_id, build_number), scope);
END $$;

-- Deletes every golden record, unless they were made from this build by today's rules.
CREATE OR REPLACE FUNCTION pgmatch._drop_outdated_golden(matcher_id integer, build_number integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    rules constant jsonb := (SELECT pgmatch._golden_rules(m) FROM pgmatch._matcher m WHERE id = matcher_id);
BEGIN
    UPDATE pgmatch._build SET golden_rules = rules
    WHERE (matcher, number) = (matcher_id, build_number) AND golden_rules IS DISTINCT FROM rules;
    IF FOUND THEN
        DELETE FROM golden;
    END IF;
END $$;

-- Writes the golden records that the entities in a range of ids lack, some tens of thousands of records at a time.
CREATE OR REPLACE FUNCTION pgmatch._add_missing_golden(
    matcher_id integer, build_number integer, first_id bigint DEFAULT 0, last_id bigint DEFAULT 9223372036854775807
) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    ids bigint[];
BEGIN
    FOR ids IN
        SELECT array_agg(record) FROM (
            SELECT record, rank() OVER (ORDER BY entity) / 50000 AS part FROM members m
            WHERE entity BETWEEN first_id AND last_id
              AND NOT EXISTS (SELECT FROM golden g WHERE g.entity = m.entity AND g.entity BETWEEN first_id AND last_id)
        ) lacking GROUP BY part
    LOOP
        PERFORM pgmatch._refresh_golden(matcher_id, build_number, ids);
    END LOOP;
END $$;
