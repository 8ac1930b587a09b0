-- The steps of a run: their list, cutting them into tasks, and doing those that are SQL.

-- A run adds the tasks of one phase at a time. A `ranged` step has a task for each range of records. The worker does
-- the steps that are not `in_sql`, and may hand the `heavy` ones to a cluster. A step waits for all before it, except
-- for those that it can go `beside`.
CREATE OR REPLACE FUNCTION pgmatch._steps()
RETURNS TABLE (number bigint, name text, phase text, ranged boolean, in_sql boolean, heavy boolean, beside text[])
LANGUAGE sql IMMUTABLE AS $$
    SELECT row_number() OVER (), * FROM (VALUES
        ('read',       'read',   false, true,  false, '{}'::text[]),
        ('normalise',  'index',  true,  true,  false, '{}'),
        ('plan',       'index',  false, true,  false, '{}'),
        ('count',      'index',  true,  true,  false, '{}'),
        ('freeze',     'index',  false, true,  false, '{}'),
        ('keys',       'index',  true,  true,  false, '{}'),
        ('index',      'index',  false, true,  false, '{}'),
        ('prepare',    'index',  false, false, false, '{}'),
        ('embed',      'embed',  true,  false, true,  '{}'),
        ('graph',      'embed',  false, true,  false, '{}'),
        ('probes',     'scan',   true,  true,  false, '{}'),
        ('scan',       'scan',   false, false, true,  '{index,prepare}'),
        ('rank',       'scan',   true,  false, true,  '{}'),
        ('candidates', 'match',  true,  true,  false, '{}'),
        ('train',      'match',  false, false, false, '{rank,candidates}'),  -- only if it trains on a sample
        ('score',      'match',  true,  false, true,  '{}'),
        ('connect',    'match',  false, false, false, '{}'),
        ('link',       'match',  true,  false, true,  '{}'),
        ('settle',     'match',  true,  true,  false, '{}'),
        ('publish',    'match',  false, false, false, '{}'),
        ('golden',     'golden', true,  true,  false, '{}'),
        ('finish',     'golden', false, true,  false, '{}')) s
$$;

CREATE OR REPLACE FUNCTION pgmatch._steps_of(wanted_phase text) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$ SELECT ARRAY(SELECT name FROM pgmatch._steps() WHERE phase = wanted_phase) $$;

-- The earliest step of the matcher's run that is not done, or NULL.
CREATE OR REPLACE FUNCTION pgmatch._current_step(matcher_id integer) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT s.name FROM pgmatch._task t JOIN pgmatch._steps() s ON s.name = t.step
    WHERE t.matcher = matcher_id AND NOT t.done ORDER BY s.number LIMIT 1
$$;

-- The steps of the matcher's run whose tasks can start.
CREATE OR REPLACE FUNCTION pgmatch._open_steps(matcher_id integer) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    sampled constant boolean := (SELECT sample IS NOT NULL FROM pgmatch._run WHERE matcher = matcher_id);
BEGIN
    RETURN ARRAY(
        WITH undone AS MATERIALIZED (
            SELECT * FROM pgmatch._steps()
            WHERE name IN (SELECT step FROM pgmatch._task WHERE matcher = matcher_id AND NOT done))
        SELECT name FROM undone s WHERE NOT EXISTS (
            SELECT FROM undone earlier WHERE earlier.number < s.number
            AND NOT (earlier.name = ANY (s.beside) AND (s.name <> 'train' OR sampled))));
END $$;

CREATE OR REPLACE FUNCTION pgmatch._task_count(matcher_id integer, of_step text) RETURNS integer
LANGUAGE sql STABLE AS $$ SELECT count(*) FROM pgmatch._task WHERE (matcher, step) = (matcher_id, of_step) $$;

-- A range is a whole number of gaps between milestones.
CREATE OR REPLACE FUNCTION pgmatch._milestone_gap(matcher_id integer) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT coalesce((options -> 'range_size')::bigint, 100) FROM pgmatch._matcher WHERE id = matcher_id
$$;

-- The lowest of the ids that a query gives, and then one after each gap.
CREATE OR REPLACE FUNCTION pgmatch._milestones(matcher_id integer, ids_sql text) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET work_mem = '64MB' AS $$
DECLARE
    found_ids bigint[];
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT id FROM (SELECT id, row_number() OVER (ORDER BY id) AS place FROM (%s) q(id)) n
                                 WHERE place %% $1 = 1 ORDER BY id)', ids_sql)
    INTO found_ids USING pgmatch._milestone_gap(matcher_id);
    RETURN found_ids;
END $$;

-- How many of so many records a task of a ranged step takes: few enough to share the step out, and to fit in memory.
CREATE OR REPLACE FUNCTION pgmatch._range_size(matcher_row pgmatch._matcher, step text, records bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    chosen constant bigint := matcher_row.options -> 'range_size';
    most_hits constant integer := 1500000;
    eighth constant bigint := records / 8 + 1;
BEGIN
    IF chosen IS NOT NULL THEN
        -- Each task of these steps gets a parcel from each of another, so their number has a bound.
        RETURN CASE WHEN step IN ('rank', 'score', 'link') THEN greatest(chosen, records / 256) ELSE chosen END;
    ELSIF step = 'rank' THEN
        -- Every neighbour of a token is a hit, but only a few of those of all a record's field keys are.
        RETURN (SELECT least(greatest(eighth, 50000), most_hits / (width * reach + 15)) FROM plan);
    ELSIF step = 'score' THEN
        -- It prepares the neighbours of its range too, so one range is cheapest. Those of a link have rivals in turn.
        RETURN CASE WHEN records <= pgmatch._limit('scored_whole') OR matcher_row.options @> '{"across_only": true}'
                      OR EXISTS (SELECT FROM pgmatch._source s WHERE matcher = matcher_row.id
                                 AND pgmatch._declared_free(matcher_row.options, s.number, s.options))
                    THEN pgmatch._limit('scored_whole') ELSE 60000 END;
    END IF;
    RETURN CASE step WHEN 'embed' THEN 2000
                     WHEN 'settle' THEN 4000  -- live changes wait for one task
                     WHEN 'link' THEN least(greatest(eighth, 50000), 250000)
                     ELSE least(greatest(eighth, 500), 50000) END;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._add_tasks(matcher_id integer, steps text[], milestones bigint[]) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO pgmatch._task (matcher, step, first_id, last_id)
    SELECT matcher_id, s.name, CASE start WHEN 1 THEN 0 ELSE milestones[start] END,
           coalesce(milestones[start + r.gaps] - 1, 9223372036854775807)
    FROM pgmatch._steps() s, pgmatch._matcher m, pgmatch._milestone_gap(matcher_id) gap,
    LATERAL (SELECT CASE
        WHEN s.ranged AND s.name = ANY (steps)
        THEN (pgmatch._range_size(m, s.name, cardinality(milestones) * gap) - 1) / gap + 1
        ELSE cardinality(milestones) + 1 END::integer) r(gaps),
    generate_series(1, greatest(cardinality(milestones), 1), r.gaps) start
    WHERE s.name = ANY (steps) AND m.id = matcher_id
    ORDER BY s.number, start
$$;

CREATE OR REPLACE FUNCTION pgmatch._do_task(task pgmatch._task) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET work_mem = '64MB' SET maintenance_work_mem = '256MB' AS $$
DECLARE
    matcher_row pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = task.matcher);
    run pgmatch._run := (SELECT r FROM pgmatch._run r WHERE matcher = task.matcher);
    build pgmatch._build := (SELECT b FROM pgmatch._build b WHERE (matcher, number) = (run.matcher, run.build));
    scan_parts constant integer := pgmatch._task_count(task.matcher, 'scan');
    ids bigint[];
BEGIN
    PERFORM pgmatch._enter(build.matcher, build.number);
    IF task.step IN ('count', 'keys', 'probes', 'candidates') THEN
        ids := pgmatch._ids_between(task.first_id, task.last_id, CASE task.step WHEN 'candidates' THEN run.silent END);
    END IF;
    CASE task.step
        WHEN 'read' THEN
            PERFORM pgmatch._stage(build);
        WHEN 'normalise' THEN
            PERFORM pgmatch._store_records(build, number, task.first_id, task.last_id)
            FROM pgmatch._source WHERE matcher = build.matcher;
        WHEN 'plan' THEN
            PERFORM pgmatch._gather_aliases(build, NULL) WHERE pgmatch._has_aliases(build.matcher);
            PERFORM pgmatch._plan_build(build.kinds, pgmatch._plan_options(matcher_row.options));
            PERFORM pgmatch._add_matching(matcher_row.id, pgmatch._silent_source(matcher_row, run.model IS NULL));
        WHEN 'count' THEN
            PERFORM pgmatch._count_tokens(ids);
        WHEN 'freeze' THEN
            PERFORM pgmatch._freeze_tokens();
        WHEN 'keys' THEN
            IF scan_parts > 0 THEN
                PERFORM pgmatch._store_probes(
                    ids, scan_parts, everyone => true, with_keys => NOT pgmatch._needs_no_keys(matcher_row));
            ELSE
                PERFORM pgmatch._index_records(ids);
            END IF;
            PERFORM pgmatch._index_identities(build, ids);
        WHEN 'index' THEN
            PERFORM pgmatch._finish_index();
            -- With no earlier result to keep serving, searches need not wait for the model.
            UPDATE pgmatch._matcher m SET build = build.number WHERE id = matcher_row.id AND model IS NULL;
        WHEN 'graph' THEN
            PERFORM pgmatch._finish_vectors();
        WHEN 'probes' THEN
            PERFORM pgmatch._store_probes(ids, scan_parts, everyone => build.changes = 0, with_keys => false);
        WHEN 'candidates' THEN
            -- The shortcuts of a first load rest on counts that cover every record.
            PERFORM pgmatch._store_candidates(matcher_row.id, ids, everyone => build.changes = 0);
        WHEN 'settle' THEN
            PERFORM pgmatch._settle(task.matcher, task.first_id, task.last_id);
        WHEN 'golden' THEN
            PERFORM pgmatch._add_missing_golden(build.matcher, build.number, task.first_id, task.last_id);
        WHEN 'finish' THEN
            DELETE FROM pgmatch._run WHERE matcher = task.matcher;
    END CASE;
    UPDATE pgmatch._task SET done = true WHERE id = task.id;
END $$;

-- Lets the guard and `search` work on a small table before any worker has run. An older snapshot could miss rows
-- that were committed before the triggers went on, so this needs READ COMMITTED.
CREATE OR REPLACE FUNCTION pgmatch._index_if_small(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    task pgmatch._task;
    large constant boolean := (SELECT bool_or(pgmatch._has_more_rows(relation, pgmatch._limit('indexed_at_once')))
                               FROM pgmatch._table WHERE matcher = matcher_id);
BEGIN
    WHILE NOT large AND current_setting('transaction_isolation') = 'read committed' LOOP
        SELECT t.* INTO task FROM pgmatch._task t
        WHERE matcher = matcher_id AND NOT done AND step = pgmatch._current_step(matcher_id) ORDER BY id LIMIT 1;
        EXIT WHEN NOT (SELECT in_sql FROM pgmatch._steps() WHERE name = task.step);
        PERFORM pgmatch._do_task(task);
    END LOOP;
END $$;
