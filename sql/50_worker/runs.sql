-- Runs: a first load, rebuild or retraining, cut into tasks. Each task is one transaction, so any worker can take
-- one, and a run that is killed goes on from the last that committed. A step starts when the one before has ended.

-- A run adds the tasks of one phase at a time. A `ranged` step has a task for each range of records. The worker does
-- the steps that are not `in_sql`, and may hand the `heavy` ones to a cluster.
CREATE OR REPLACE FUNCTION pgmatch._steps()
RETURNS TABLE (number bigint, name text, phase text, ranged boolean, in_sql boolean, heavy boolean)
LANGUAGE sql IMMUTABLE AS $$
    SELECT row_number() OVER (), * FROM (VALUES
        ('read',       'read',  false, true,  false),
        ('normalise',  'index', true,  true,  false),
        ('plan',       'index', false, true,  false),
        ('count',      'index', true,  true,  false),
        ('freeze',     'index', false, true,  false),
        ('keys',       'index', true,  true,  false),
        ('index',      'index', false, true,  false),
        ('prepare',    'index', false, false, false),
        ('embed',      'embed', true,  false, true),
        ('graph',      'embed', false, true,  false),
        ('candidates', 'match', true,  true,  false),
        ('train',      'match', false, false, false),
        ('score',      'match', true,  false, true),
        ('link',       'match', false, false, false)) s
$$;

CREATE OR REPLACE FUNCTION pgmatch._steps_of(wanted_phase text) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$ SELECT ARRAY(SELECT name FROM pgmatch._steps() WHERE phase = wanted_phase) $$;

-- The earliest step of the matcher's run that is not done, or NULL.
CREATE OR REPLACE FUNCTION pgmatch._current_step(matcher_id integer) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT s.name FROM pgmatch._task t JOIN pgmatch._steps() s ON s.name = t.step
    WHERE t.matcher = matcher_id AND NOT t.done ORDER BY s.number LIMIT 1
$$;

-- The kinds that are not settled in `known` ({field: kind}), and {source number: [style of each field]}.
CREATE OR REPLACE FUNCTION pgmatch._infer_fields(
    source pgmatch._source, fields text[], known jsonb, OUT kinds jsonb, OUT styles jsonb
)
LANGUAGE sql AS $$
    SELECT jsonb_strip_nulls(jsonb_object_agg(f.name, i.kind)),
           jsonb_build_object(source.number, jsonb_agg(i.style ORDER BY f.position))
    FROM unnest(fields) WITH ORDINALITY f(name, position)
    LEFT JOIN pgmatch._infer(
        source.relation,
        ARRAY(SELECT source.columns -> n ->> 0 FROM unnest(fields) n WHERE source.columns ? n),
        (SELECT jsonb_object_agg(m.name, known -> m.field) FROM pgmatch._mapped(source) m WHERE known ? m.field),
        as_owner => true
    ) i ON i.name = source.columns -> f.name ->> 0
$$;

-- Kinds and styles are inferred for every build, since a table that began empty has values to go by later.
CREATE OR REPLACE FUNCTION pgmatch._add_build(owner pgmatch._matcher) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    number integer := (SELECT coalesce(max(b.number), 0) + 1 FROM pgmatch._build b WHERE matcher = owner.id);
    known jsonb := pgmatch._chosen_kinds(owner.fields, owner.options);
    read_as jsonb := '{}';
    source pgmatch._source;
    kind_list text[];
BEGIN
    FOR source IN SELECT * FROM pgmatch._source s WHERE matcher = owner.id ORDER BY s.number LOOP
        SELECT known || i.kinds, read_as || i.styles INTO known, read_as
        FROM pgmatch._infer_fields(source, owner.fields, known) i;
    END LOOP;
    kind_list := ARRAY(SELECT known ->> name FROM unnest(owner.fields) name);
    INSERT INTO pgmatch._build (matcher, number, fields, kinds, styles, weights, forcing, forbidding, embedding_model,
                                roles, format, layout, watched)
    VALUES (owner.id, number, owner.fields, kind_list, read_as, pgmatch._prior_weights(kind_list),
            pgmatch._trusted_to(owner, 'force'), pgmatch._trusted_to(owner, 'forbid'), owner.options ->> 'embedding_model',
            pgmatch._infer_roles(owner.fields, kind_list), pgmatch._build_format(), owner.layout,
            pgmatch._watched(owner.fields, owner.options));
    PERFORM pgmatch._create_tables(owner.id, number,
                                   '{records,identities,rows,covered,pairs,scored}' || pgmatch._build_tables());
    RETURN number;
END $$;

-- Puts off a retraining until the entries queued before it are absorbed, so that it sees their rows and labels.
CREATE OR REPLACE FUNCTION pgmatch._put_off_retraining(owner pgmatch._matcher) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    last bigint := coalesce(owner.horizon, (SELECT max(id) FROM queue));
BEGIN
    IF NOT EXISTS (SELECT FROM queue WHERE id <= last AND attempts < pgmatch._limit('attempts')) THEN
        RETURN false;
    END IF;
    UPDATE pgmatch._matcher SET horizon = last WHERE id = owner.id AND horizon IS NULL;
    PERFORM pgmatch._ask(owner.id, 'retrain');
    RETURN true;
END $$;

-- Takes the place of any run in progress. The caller holds the matcher's lock alone.
CREATE OR REPLACE FUNCTION pgmatch._start_run(matcher_id integer, action text, model integer DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = matcher_id);
    build integer := CASE action WHEN 'rebuild' THEN pgmatch._add_build(owner) ELSE owner.build END;
BEGIN
    PERFORM pgmatch._enter(matcher_id, build);
    IF action = 'retrain' AND pgmatch._put_off_retraining(owner) THEN
        RETURN;
    END IF;
    UPDATE pgmatch._matcher SET horizon = NULL WHERE id = matcher_id AND horizon IS NOT NULL;
    DELETE FROM pgmatch._run WHERE matcher = matcher_id;
    INSERT INTO pgmatch._run (matcher, action, build, model)
    VALUES (matcher_id, action, build, CASE WHEN action IN ('rescore', 'relink') THEN coalesce(model, owner.model) END);
    IF action = 'rebuild' THEN
        PERFORM pgmatch._add_tasks(matcher_id, pgmatch._steps_of('read'), '{}');
    ELSE
        PERFORM pgmatch._clear_work();
        IF action = 'relink' THEN
            PERFORM pgmatch._add_tasks(matcher_id, '{link}', '{}');
        ELSE
            -- A source that came through the queue may have outgrown exact search.
            PERFORM pgmatch._add_tasks(matcher_id, '{graph}', '{}') WHERE EXISTS (SELECT FROM vectors);
            PERFORM pgmatch._add_matching(matcher_id, pgmatch._silent_source(owner, action <> 'rescore'));
        END IF;
    END IF;
END $$;

-- The source that need not seek candidates, if any: the reference, or a far larger side of a link. The few candidates
-- of a record cannot hold many duplicates, so that side must have none: `hoping` leaves it to training to confirm.
CREATE OR REPLACE FUNCTION pgmatch._silent_source(owner pgmatch._matcher, hoping boolean) RETURNS smallint
LANGUAGE plpgsql AS $$
BEGIN
    IF pgmatch._reference(owner.id) IS NOT NULL OR (SELECT count(*) FROM pgmatch._source WHERE matcher = owner.id) = 1 THEN
        RETURN pgmatch._reference(owner.id);
    END IF;
    RETURN (
        SELECT s.number
        FROM (SELECT source, count(*) AS size, sum(count(*)) OVER () AS total FROM records GROUP BY source) r
        JOIN pgmatch._source s ON (s.matcher, s.number) = (owner.id, r.source)
        WHERE size >= greatest(pgmatch._limit('silent_records'), pgmatch._limit('silent_ratio') * (total - size))
          AND (pgmatch._declared_free(owner.options, s.number, s.options)
               OR hoping AND owner.options @> '{"across_only": true}' AND NOT owner.options ? 'links'));
END $$;

-- The steps from candidates on, in place of any that the run had.
CREATE OR REPLACE FUNCTION pgmatch._add_matching(matcher_id integer, silent_source smallint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    run pgmatch._run;
BEGIN
    UPDATE pgmatch._run SET silent = silent_source WHERE matcher = matcher_id RETURNING * INTO run;
    DELETE FROM pgmatch._task WHERE matcher = matcher_id AND step = ANY (pgmatch._steps_of('match'));
    PERFORM pgmatch._add_tasks(
        matcher_id, array_remove(pgmatch._steps_of('match'), CASE run.action WHEN 'rescore' THEN 'train' END),
        pgmatch._ids_between(0, 9223372036854775807, silent_source));
END $$;

CREATE OR REPLACE FUNCTION pgmatch._ids_between(first_id bigint, last_id bigint, but_source smallint) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM records WHERE id BETWEEN first_id AND last_id AND source IS DISTINCT FROM but_source ORDER BY id);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._clear_work() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmatch._empty('pairs'), pgmatch._empty('scored'), pgmatch._empty('covered');
END $$;

-- SQL steps get short ranges, to share them out. Scoring loads the neighbours of a range too, which are most of
-- the table, so it gets the longest range that fits in memory.
CREATE OR REPLACE FUNCTION pgmatch._add_tasks(matcher_id integer, steps text[], ids bigint[]) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO pgmatch._task (matcher, step, first_id, last_id)
    SELECT matcher_id, s.name, CASE start WHEN 1 THEN 0 ELSE ids[start] END,
           coalesce(ids[start + r.size] - 1, 9223372036854775807)
    FROM pgmatch._steps() s, pgmatch._matcher m,
    LATERAL (SELECT CASE
        WHEN NOT s.ranged THEN cardinality(ids) + 1
        WHEN m.options ? 'range_size' THEN (m.options -> 'range_size')::integer
        WHEN s.name = 'embed' THEN 2000
        WHEN s.in_sql THEN least(greatest(cardinality(ids) / 8 + 1, 500), 50000)
        ELSE 1500000 END) r(size),
    generate_series(1, greatest(cardinality(ids), 1), r.size) start
    WHERE s.name = ANY (steps) AND m.id = matcher_id
    ORDER BY s.number, start
$$;

-- Copies each source in one statement. Reading it in pieces could miss a row that an update moved between them.
CREATE OR REPLACE FUNCTION pgmatch._stage(made pgmatch._build) RETURNS void
LANGUAGE plpgsql SET synchronize_seqscans = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    id_sequence constant regclass := pgmatch._id_sequence();
    origin pgmatch._source;
    ids bigint[];
BEGIN
    PERFORM pgmatch._hold_sources(made.matcher);
    DELETE FROM pgmatch._request WHERE matcher = made.matcher AND action = 'reconcile';
    INSERT INTO covered SELECT id FROM queue;
    FOR origin IN SELECT * FROM pgmatch._source WHERE matcher = made.matcher ORDER BY number LOOP
        INSERT INTO rows (id, block, source, key, raw)
        SELECT coalesce(known.id, nextval(id_sequence)), r.block, origin.number, r.key, r.raw
        FROM pgmatch._all_rows(origin, made.watched) r LEFT JOIN (
            SELECT key, coalesce(min(record), min(entry)) AS id FROM (
                SELECT key, record, NULL AS entry FROM members WHERE source = origin.number
                UNION ALL SELECT key, NULL, id FROM queue WHERE source = origin.number) k
            GROUP BY key) known USING (key);
    END LOOP;
    PERFORM pgmatch._look_back_from_rebuild(made);
    PERFORM pgmatch._welcome_back(made, NULL);
    CREATE UNIQUE INDEX ON rows (id);
    ids := ARRAY(SELECT id FROM rows ORDER BY id);
    UPDATE pgmatch._build SET records = cardinality(ids), files = pgmatch._files(matcher)
    WHERE (matcher, number) = (made.matcher, made.number);
    PERFORM pgmatch._add_tasks(made.matcher, pgmatch._steps_of('index'), ids);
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
            WHERE (source, key) IN (SELECT left_source, left_key FROM decisions UNION SELECT right_source, right_key FROM decisions)
            RETURNING id)
        INSERT INTO covered SELECT id FROM queued;
    END IF;
    PERFORM pgmatch._look_back(in_use, ARRAY(SELECT entry FROM covered));
END $$;

-- Queue entries, records and entities are all numbered from it, so no id is ever used for two things.
CREATE OR REPLACE FUNCTION pgmatch._id_sequence() RETURNS regclass
LANGUAGE sql STABLE AS $$ SELECT pg_get_serial_sequence('queue', 'id')::regclass $$;

CREATE OR REPLACE FUNCTION pgmatch._by_source(wanted bigint[]) RETURNS TABLE (source smallint, ids bigint[])
LANGUAGE sql STABLE AS $$
    SELECT r.source, array_agg(r.id ORDER BY r.id) FROM records r WHERE r.id = ANY (wanted) GROUP BY 1
$$;

-- The candidates of these records, whatever their sources.
CREATE OR REPLACE FUNCTION pgmatch._candidates_of(matcher_id integer, ids bigint[], everyone boolean DEFAULT false)
RETURNS TABLE (record bigint, other bigint, channel smallint)
LANGUAGE sql AS $$
    SELECT c.*
    FROM pgmatch._by_source(_candidates_of.ids) s,
         pgmatch._candidates(s.ids, pgmatch._targets(matcher_id, s.source), everyone) c
$$;

CREATE OR REPLACE FUNCTION pgmatch._do_task(task pgmatch._task) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET work_mem = '64MB' SET maintenance_work_mem = '256MB' AS $$
DECLARE
    owner pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = task.matcher);
    run pgmatch._run := (SELECT r FROM pgmatch._run r WHERE matcher = task.matcher);
    build pgmatch._build := (SELECT b FROM pgmatch._build b WHERE (matcher, number) = (run.matcher, run.build));
    ids bigint[];
BEGIN
    PERFORM pgmatch._enter(build.matcher, build.number);
    IF task.step IN ('count', 'keys', 'candidates') THEN
        ids := pgmatch._ids_between(task.first_id, task.last_id, CASE task.step WHEN 'candidates' THEN run.silent END);
    END IF;
    CASE task.step
        WHEN 'read' THEN
            PERFORM pgmatch._stage(build);
        WHEN 'normalise' THEN
            PERFORM pgmatch._store_records(build, number, task.first_id, task.last_id)
            FROM pgmatch._source WHERE matcher = build.matcher;
        WHEN 'plan' THEN
            PERFORM pgmatch._plan_build(build.kinds, pgmatch._plan_options(owner.options));
            PERFORM pgmatch._add_matching(owner.id, pgmatch._silent_source(owner, true));
        WHEN 'count' THEN
            PERFORM pgmatch._count_tokens(ids);
        WHEN 'freeze' THEN
            PERFORM pgmatch._freeze_tokens();
        WHEN 'keys' THEN
            PERFORM pgmatch._index_records(ids);
            PERFORM pgmatch._index_identities(build, ids);
        WHEN 'index' THEN
            PERFORM pgmatch._finish_index();
            -- With no earlier result to keep serving, searches need not wait for the model.
            UPDATE pgmatch._matcher m SET build = build.number WHERE id = owner.id AND model IS NULL;
        WHEN 'graph' THEN
            PERFORM pgmatch._finish_vectors();
        WHEN 'candidates' THEN
            -- The shortcuts of a first load rest on counts that cover every record.
            INSERT INTO pairs
            SELECT record, array_agg(other) FROM pgmatch._candidates_of(owner.id, ids, build.changes = 0) GROUP BY record;
    END CASE;
    UPDATE pgmatch._task SET done = true WHERE id = task.id;
END $$;

-- Lets the guard and `search` work on a small table before any worker has run. An older snapshot could miss rows
-- that were committed before the triggers went on, so this needs READ COMMITTED.
CREATE OR REPLACE FUNCTION pgmatch._index_if_small(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    task pgmatch._task;
    large constant boolean := pgmatch._has_more_rows(
        (SELECT relation FROM pgmatch._source WHERE matcher = matcher_id AND number = 1), pgmatch._limit('indexed_at_once'));
BEGIN
    WHILE NOT large AND current_setting('transaction_isolation') = 'read committed' LOOP
        SELECT t.* INTO task FROM pgmatch._task t
        WHERE matcher = matcher_id AND NOT done AND step = pgmatch._current_step(matcher_id) ORDER BY id LIMIT 1;
        EXIT WHEN NOT (SELECT in_sql FROM pgmatch._steps() WHERE name = task.step);
        PERFORM pgmatch._do_task(task);
    END LOOP;
END $$;
