-- Starting a build: inferring how its fields are read, and copying the sources' rows into it.

-- The kind and style of each of these fields that one table has. `known` is {field: kind or 'auto'}. A related column
-- has the kind that its table's name says, or that of the name that it was given, as `value` may be `email`.
CREATE OR REPLACE FUNCTION pgmatch._infer_table(source pgmatch._source, fields text[], known jsonb)
RETURNS TABLE (field text, kind text, style text)
LANGUAGE sql AS $$
    SELECT f, i.kind, i.style FROM unnest(fields) f JOIN pgmatch._infer(
        source.relation,
        ARRAY(SELECT source.columns -> n ->> 0 FROM unnest(fields) n WHERE source.columns ? n),
        (SELECT jsonb_object_agg(m.name, CASE
                    WHEN source.serves IS NULL OR known ->> m.field <> 'auto' THEN known ->> m.field
                    WHEN strpos(m.field, m.name) = 0 AND hint = ANY (pgmatch._kinds()) THEN hint
                    ELSE coalesce(pgmatch._kind_by_table(source.relation, m.name), 'auto') END)
         FROM pgmatch._mapped(source) m, pgmatch._infer_hint(m.field) hint WHERE known ? m.field),
        as_owner => true
    ) i ON i.name = source.columns -> f ->> 0
$$;

-- The kinds that are not settled in `known` ({field: kind}), and {source number: [style of each field]}.
CREATE OR REPLACE FUNCTION pgmatch._infer_fields(
    source pgmatch._source, fields text[], known jsonb, OUT kinds jsonb, OUT styles jsonb
)
LANGUAGE sql AS $$
    SELECT jsonb_strip_nulls(jsonb_object_agg(f.name, i.kind)), jsonb_build_object(source.number, jsonb_agg(CASE
               WHEN f.name <> ALL (pgmatch._gathered_fields(source)) THEN i.style
               WHEN i.kind <> 'list' THEN concat_ws(' ', 'several', pgmatch._style_of_one(i.style)) END
               ORDER BY f.position))
    FROM unnest(fields) WITH ORDINALITY f(name, position) LEFT JOIN (
        SELECT DISTINCT ON (field) inferred.*
        FROM unnest(source || ARRAY(SELECT r FROM pgmatch._related_to(source) r)) t,
             pgmatch._infer_table(t, fields, known) inferred
        ORDER BY field, t.number) i ON i.field = f.name
$$;

-- Kinds and styles are inferred for every build, since a table that began empty has values to go by later. A build
-- for the model in use has that model's kinds.
CREATE OR REPLACE FUNCTION pgmatch._add_build(matcher_row pgmatch._matcher, for_model_in_use boolean) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    number integer := (SELECT coalesce(max(b.number), 0) + 1 FROM pgmatch._build b WHERE matcher = matcher_row.id);
    known jsonb := pgmatch._chosen_kinds(matcher_row.fields, matcher_row.options);
    read_as jsonb := '{}';
    source pgmatch._source;
    kind_list text[];
    field_roles jsonb;
BEGIN
    PERFORM pgmatch._hold_sources(matcher_row.id);
    IF for_model_in_use THEN
        known := (SELECT jsonb_object(b.fields, b.kinds) FROM pgmatch._build_in_use(matcher_row.id) b);
    END IF;
    FOR source IN SELECT * FROM pgmatch._source s WHERE matcher = matcher_row.id ORDER BY s.number LOOP
        SELECT known || i.kinds, read_as || i.styles INTO known, read_as
        FROM pgmatch._infer_fields(source, matcher_row.fields, known) i;
    END LOOP;
    kind_list := ARRAY(SELECT known ->> name FROM unnest(matcher_row.fields) name);
    field_roles := pgmatch._infer_roles(matcher_row.fields, kind_list);
    INSERT INTO pgmatch._build (matcher, number, fields, kinds, styles, weights, forcing, forbidding, embedding_model,
                                roles, format, layout, watched, pools)
    VALUES (matcher_row.id, number, matcher_row.fields, kind_list, read_as, pgmatch._prior_weights(kind_list),
            pgmatch._trusted_to(matcher_row, 'force'), pgmatch._trusted_to(matcher_row, 'forbid'),
                matcher_row.options ->> 'embedding_model',
            field_roles, pgmatch._build_format(), matcher_row.layout,
            pgmatch._watched(matcher_row.fields, matcher_row.options),
            pgmatch._infer_pools(matcher_row.fields, kind_list, field_roles,
                                 pgmatch._names_in(matcher_row.options -> 'trusted')));
    PERFORM pgmatch._create_tables(matcher_row.id, number,
        '{records,identities,rows}' || pgmatch._run_tables() || pgmatch._build_tables());
    RETURN number;
END $$;

-- Copies a source in one statement. Reading it in pieces could miss a row that an update moved between them.
CREATE OR REPLACE FUNCTION pgmatch._copy_rows(made pgmatch._build, origin pgmatch._source) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    id_sequence constant regclass := pgmatch._id_sequence();
BEGIN
    PERFORM pgmatch._lock_for_reading(origin.relation);
    -- With no ids to keep, the rows can go straight into the copy. A function would first write them to disk.
    IF origin.links = '{}' AND pgmatch._route(origin.relation) = 'direct'
        AND NOT EXISTS (SELECT FROM members) AND NOT EXISTS (SELECT FROM queue) THEN
        EXECUTE format('INSERT INTO rows (id, block, source, key, raw) SELECT nextval($1), block, $2, key, raw FROM (%s) r',
                       pgmatch._own_rows_sql(origin, made.watched)) USING id_sequence, origin.number;
        RETURN;
    END IF;
    INSERT INTO rows (id, block, source, key, raw)
    SELECT coalesce(known.id, nextval(id_sequence)), r.block, origin.number, r.key, r.raw
    FROM pgmatch._all_rows(origin, made.watched) r LEFT JOIN (
        SELECT key, coalesce(min(record), min(entry)) AS id FROM (
            SELECT key, record, NULL AS entry FROM members WHERE source = origin.number
            UNION ALL SELECT key, NULL, id FROM queue WHERE source = origin.number) k
        GROUP BY key) known USING (key);
END $$;

-- The scan settings fix the order in which rows arrive, and so their ids, on which the model's sample depends.
CREATE OR REPLACE FUNCTION pgmatch._stage(made pgmatch._build) RETURNS void
LANGUAGE plpgsql SET synchronize_seqscans = off SET max_parallel_workers_per_gather = 0
SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    origin pgmatch._source;
    missed_writes boolean;
BEGIN
    PERFORM pgmatch._hold_sources(made.matcher);
    DELETE FROM pgmatch._request WHERE matcher = made.matcher AND action = 'reconcile';
    missed_writes := FOUND;
    INSERT INTO covered SELECT id FROM queue;
    FOR origin IN SELECT * FROM pgmatch._source WHERE matcher = made.matcher ORDER BY number LOOP
        PERFORM pgmatch._copy_related(origin);
        PERFORM pgmatch._copy_rows(made, origin);
    END LOOP;
    PERFORM pgmatch._look_back_from_rebuild(made);
    PERFORM pgmatch._welcome_back(made, NULL);
    CREATE UNIQUE INDEX ON rows (id);
    PERFORM pgmatch._index_links(made, s) FROM pgmatch._source s WHERE matcher = made.matcher;
    UPDATE pgmatch._build SET records = (SELECT count(*) FROM rows), files = pgmatch._files(matcher)
    WHERE (matcher, number) = (made.matcher, made.number);
    PERFORM pgmatch._add_tasks(made.matcher, pgmatch._steps_of('index'),
                               pgmatch._milestones(made.matcher, 'SELECT id FROM rows'));
    PERFORM pgmatch._let_changes_go_on(made, missed_writes);
END $$;

-- A rebuild takes the place of the batches for its covered entries, and of a reconciliation. So the decided rows that
-- it has just read are queued as a reconciliation would, to be looked at with those entries.
CREATE OR REPLACE FUNCTION pgmatch._look_back_from_rebuild(made pgmatch._build) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    in_use pgmatch._build := pgmatch._build_in_use(made.matcher);
BEGIN
    IF in_use.number IS NULL THEN
        RETURN;
    ELSIF (in_use.layout, in_use.format) = (made.layout, made.format) AND EXISTS (SELECT FROM decisions) THEN
        WITH queued AS (
            INSERT INTO queue (source, key, written, compared, superseded, layout, digest, block, raw)
            SELECT source, key, false, true, true, made.layout, pgmatch._digest(raw, block), block, raw FROM rows
            WHERE (source, key) IN (SELECT left_source, left_key FROM decisions UNION SELECT right_source, right_key
                FROM decisions)
            RETURNING id)
        INSERT INTO covered SELECT id FROM queued;
    END IF;
    PERFORM pgmatch._look_back(in_use, ARRAY(SELECT entry FROM covered));
END $$;
