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
