-- Runs: a first load, rebuild or retraining, cut into tasks. Each task is one transaction, so any worker can take
-- one, and a run that is killed goes on from the last that committed. A step starts when the one before has ended.

CREATE OR REPLACE FUNCTION pgmatch._steps() RETURNS TABLE (number smallint, name text, ranged boolean, in_sql boolean)
LANGUAGE sql IMMUTABLE AS $$
    SELECT (row_number() OVER ())::smallint, * FROM (VALUES
        ('read', false, true), ('normalise', true, true), ('plan', false, true), ('count', true, true),
        ('freeze', false, true), ('keys', true, true), ('index', false, true), ('prepare', false, false),
        ('candidates', true, true), ('train', false, false), ('score', true, false), ('link', false, false)) s
$$;

-- Kinds and styles are inferred for every build, since a table that began empty has values to go by later.
CREATE OR REPLACE FUNCTION pgmatch._add_build(owner pgmatch._matcher) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    number integer := (SELECT coalesce(max(b.number), 0) + 1 FROM pgmatch._build b WHERE matcher = owner.id);
    kinds jsonb := pgmatch._chosen_kinds(owner.fields, owner.options);
    styles jsonb := '{}';
    source pgmatch._source;
    kind_list text[];
BEGIN
    FOR source IN SELECT * FROM pgmatch._source s WHERE matcher = owner.id ORDER BY s.number LOOP
        SELECT kinds || jsonb_strip_nulls(jsonb_object_agg(f.name, i.kind)),
               styles || jsonb_build_object(source.number, jsonb_agg(i.style ORDER BY f.position))
        INTO kinds, styles
        FROM unnest(owner.fields) WITH ORDINALITY f(name, position)
        LEFT JOIN pgmatch._infer(
            source.relation,
            ARRAY(SELECT source.columns ->> n FROM unnest(owner.fields) n WHERE source.columns ? n),
            (SELECT jsonb_object_agg(value, kinds -> key) FROM jsonb_each_text(source.columns) WHERE kinds ? key)
        ) i ON i.name = source.columns ->> f.name;
    END LOOP;
    kind_list := ARRAY(SELECT kinds ->> name FROM unnest(owner.fields) name);
    INSERT INTO pgmatch._build (matcher, number, fields, kinds, styles, weights)
    VALUES (owner.id, number, owner.fields, kind_list, styles, pgmatch._prior_weights(kind_list));
    PERFORM pgmatch._create_tables(owner.id, number, '{records,staged,covered,pairs,scored}' || pgmatch._build_tables());
    RETURN number;
END $$;

-- Takes the place of any run in progress. The caller holds the matcher's lock alone.
CREATE OR REPLACE FUNCTION pgmatch._start_run(matcher_id integer, action text, model integer DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = matcher_id);
    build integer := CASE action WHEN 'rebuild' THEN pgmatch._add_build(owner) ELSE owner.build END;
BEGIN
    DELETE FROM pgmatch._run WHERE matcher = matcher_id;
    INSERT INTO pgmatch._run (matcher, action, build, model)
    VALUES (matcher_id, action, build, CASE WHEN action IN ('rescore', 'relink') THEN coalesce(model, owner.model) END);
    PERFORM pgmatch._enter(matcher_id, build);
    IF action = 'rebuild' THEN
        PERFORM pgmatch._add_tasks(matcher_id, '{read}', '{}');
    ELSE
        PERFORM pgmatch._clear_work();
        PERFORM pgmatch._add_tasks(matcher_id, CASE action
            WHEN 'retrain' THEN '{candidates,train,score,link}'
            WHEN 'rescore' THEN '{candidates,score,link}' ELSE '{link}' END::text[],
            ARRAY(SELECT id FROM records ORDER BY id));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._clear_work() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE pairs, scored, covered;
END $$;

-- SQL steps get short ranges, to share them out. Scoring loads the neighbours of a range too, which are most of
-- the table, so it gets the longest range that fits in memory.
CREATE OR REPLACE FUNCTION pgmatch._add_tasks(matcher_id integer, steps text[], ids bigint[]) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO pgmatch._task (matcher, step, first_id, last_id)
    SELECT matcher_id, s.number, CASE start WHEN 1 THEN 0 ELSE ids[start] END,
           coalesce(ids[start + r.size] - 1, 9223372036854775807)
    FROM pgmatch._steps() s, pgmatch._matcher m,
    LATERAL (SELECT CASE
        WHEN NOT s.ranged THEN cardinality(ids) + 1
        WHEN m.options ? 'range_size' THEN (m.options -> 'range_size')::integer
        WHEN s.in_sql THEN least(greatest(cardinality(ids) / 8 + 1, 500), 50000)
        ELSE 1500000 END) r(size),
    generate_series(1, greatest(cardinality(ids), 1), r.size) start
    WHERE s.name = ANY (steps) AND m.id = matcher_id
    ORDER BY s.number, start
$$;

-- Copies each source in one statement. Reading it in pieces could miss a row that an update moved between them.
CREATE OR REPLACE FUNCTION pgmatch._stage(build pgmatch._build) RETURNS void
LANGUAGE plpgsql SET synchronize_seqscans = off AS $$
DECLARE
    source pgmatch._source;
    ids bigint[];
BEGIN
    DELETE FROM pgmatch._request WHERE matcher = build.matcher AND action = 'reconcile';
    INSERT INTO covered SELECT id FROM queue;
    FOR source IN SELECT * FROM pgmatch._source WHERE matcher = build.matcher ORDER BY number LOOP
        EXECUTE format($sql$
            INSERT INTO staged (id, block, source, key, raw)
            SELECT coalesce(known.id, nextval($2)), r.block, $1, r.key, r.raw
            FROM (%s) r LEFT JOIN (
                SELECT key, min(id) AS id FROM (
                    SELECT key, record AS id FROM members WHERE source = $1
                    UNION ALL SELECT key, id FROM queue q WHERE source = $1
                        AND NOT EXISTS (SELECT FROM members m WHERE m.source = $1 AND m.key = q.key)) k
                GROUP BY key) known USING (key)
            $sql$, pgmatch._reader(source, build.fields, source.relation || ' t'))
        USING source.number, pgmatch._id_sequence();
    END LOOP;
    CREATE INDEX ON staged (id);
    ids := ARRAY(SELECT id FROM staged ORDER BY id);
    UPDATE pgmatch._build SET records = cardinality(ids) WHERE (matcher, number) = (build.matcher, build.number);
    PERFORM pgmatch._add_tasks(build.matcher, ARRAY(SELECT name FROM pgmatch._steps() WHERE number > 1), ids);
END $$;

-- Queue entries, records and entities are all numbered from it, so no id is ever used for two things.
CREATE OR REPLACE FUNCTION pgmatch._id_sequence() RETURNS regclass
LANGUAGE sql STABLE AS $$ SELECT pg_get_serial_sequence('queue', 'id')::regclass $$;

-- The candidates of these records, whatever their sources.
CREATE OR REPLACE FUNCTION pgmatch._candidates_of(matcher_id integer, ids bigint[], everyone boolean DEFAULT false)
RETURNS TABLE (record bigint, other bigint, channel smallint)
LANGUAGE sql AS $$
    SELECT c.*
    FROM (SELECT source, array_agg(id ORDER BY id) AS ids FROM records WHERE id = ANY (_candidates_of.ids) GROUP BY 1) s,
         pgmatch._candidates(s.ids, pgmatch._targets(matcher_id, s.source), everyone) c
$$;

CREATE OR REPLACE FUNCTION pgmatch._do_task(task pgmatch._task) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET work_mem = '64MB' SET maintenance_work_mem = '256MB' AS $$
DECLARE
    owner pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = task.matcher);
    build pgmatch._build := (SELECT b FROM pgmatch._build b JOIN pgmatch._run r ON (r.matcher, r.build) = (b.matcher, b.number)
                             WHERE r.matcher = task.matcher);
    step_name text := (SELECT name FROM pgmatch._steps() WHERE number = task.step);
    ids bigint[];
BEGIN
    PERFORM pgmatch._enter(build.matcher, build.number);
    IF step_name IN ('count', 'keys', 'candidates') THEN
        ids := ARRAY(SELECT id FROM records WHERE id BETWEEN task.first_id AND task.last_id ORDER BY id);
    END IF;
    CASE step_name
        WHEN 'read' THEN
            PERFORM pgmatch._stage(build);
        WHEN 'normalise' THEN
            PERFORM pgmatch._store_records(build, number, task.first_id, task.last_id)
            FROM pgmatch._source WHERE matcher = build.matcher;
        WHEN 'plan' THEN
            TRUNCATE staged;
            PERFORM pgmatch._plan_build(build.kinds, owner.options);
        WHEN 'count' THEN
            PERFORM pgmatch._count_tokens(ids);
        WHEN 'freeze' THEN
            PERFORM pgmatch._freeze_tokens();
        WHEN 'keys' THEN
            PERFORM pgmatch._index_records(ids);
        WHEN 'index' THEN
            PERFORM pgmatch._finish_index();
            -- With no earlier result to keep serving, searches need not wait for the model.
            UPDATE pgmatch._matcher m SET build = build.number WHERE id = owner.id AND model IS NULL;
        WHEN 'candidates' THEN
            INSERT INTO pairs
            SELECT record, array_agg(other) FROM pgmatch._candidates_of(owner.id, ids, true) GROUP BY record;
    END CASE;
    UPDATE pgmatch._task SET done = true WHERE id = task.id;
END $$;

-- Lets the guard and `search` work on a small table before any worker has run. An older snapshot could miss rows
-- that were committed before the triggers went on, so this needs READ COMMITTED.
CREATE OR REPLACE FUNCTION pgmatch._index_if_small(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    task pgmatch._task;
    large boolean;
BEGIN
    EXECUTE format('SELECT EXISTS (SELECT FROM %s OFFSET %s)',
        (SELECT relation FROM pgmatch._source WHERE matcher = matcher_id AND number = 1),
        pgmatch._limit('indexed_at_once')) INTO large;
    WHILE NOT large AND current_setting('transaction_isolation') = 'read committed' LOOP
        SELECT t.* INTO task FROM pgmatch._task t WHERE matcher = matcher_id AND NOT done ORDER BY step, id LIMIT 1;
        EXIT WHEN NOT (SELECT in_sql FROM pgmatch._steps() WHERE number = task.step);
        PERFORM pgmatch._do_task(task);
    END LOOP;
END $$;
