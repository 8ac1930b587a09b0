-- The steps of a run: their list, cutting them into tasks, and doing those that are SQL.

-- A run adds the tasks of one phase at a time. A `ranged` step has a task for each range of records. The worker does
-- the steps that are not `in_sql`, and may hand the `heavy` ones to a cluster.
CREATE OR REPLACE FUNCTION pgmatch._steps()
RETURNS TABLE (number bigint, name text, phase text, ranged boolean, in_sql boolean, heavy boolean)
LANGUAGE sql IMMUTABLE AS $$
    SELECT row_number() OVER (), * FROM (VALUES
        ('read',       'read',   false, true,  false),
        ('normalise',  'index',  true,  true,  false),
        ('plan',       'index',  false, true,  false),
        ('count',      'index',  true,  true,  false),
        ('freeze',     'index',  false, true,  false),
        ('keys',       'index',  true,  true,  false),
        ('index',      'index',  false, true,  false),
        ('prepare',    'index',  false, false, false),
        ('embed',      'embed',  true,  false, true),
        ('graph',      'embed',  false, true,  false),
        ('probes',     'scan',   true,  true,  false),
        ('scan',       'scan',   false, false, false),
        ('candidates', 'match',  true,  true,  false),
        ('train',      'match',  false, false, false),
        ('catch_up',   'live',   false, false, false),
        ('score',      'match',  true,  false, true),
        ('link',       'match',  false, false, false),
        ('golden',     'golden', true,  true,  false),
        ('finish',     'golden', false, true,  false)) s
$$;

CREATE OR REPLACE FUNCTION pgmatch._steps_of(wanted_phase text) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$ SELECT ARRAY(SELECT name FROM pgmatch._steps() WHERE phase = wanted_phase) $$;

-- The earliest step of the matcher's run that is not done, or NULL.
CREATE OR REPLACE FUNCTION pgmatch._current_step(matcher_id integer) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT s.name FROM pgmatch._task t JOIN pgmatch._steps() s ON s.name = t.step
    WHERE t.matcher = matcher_id AND NOT t.done ORDER BY s.number LIMIT 1
$$;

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

CREATE OR REPLACE FUNCTION pgmatch._do_task(task pgmatch._task) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET work_mem = '64MB' SET maintenance_work_mem = '256MB' AS $$
DECLARE
    matcher_row pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = task.matcher);
    run pgmatch._run := (SELECT r FROM pgmatch._run r WHERE matcher = task.matcher);
    build pgmatch._build := (SELECT b FROM pgmatch._build b WHERE (matcher, number) = (run.matcher, run.build));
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
            PERFORM pgmatch._add_tasks(matcher_row.id, '{scan}', '{}') WHERE pgmatch._can_scan(matcher_row.id);
        WHEN 'count' THEN
            PERFORM pgmatch._count_tokens(ids);
        WHEN 'freeze' THEN
            PERFORM pgmatch._freeze_tokens();
        WHEN 'keys' THEN
            IF pgmatch._can_scan(matcher_row.id) THEN
                PERFORM pgmatch._store_probes(
                    ids, everyone => true, with_keys => NOT pgmatch._needs_no_keys(matcher_row));
            ELSE
                PERFORM pgmatch._index_records(ids);
            END IF;
            PERFORM pgmatch._index_identities(build, ids);
        WHEN 'index' THEN
            IF pgmatch._needs_no_keys(matcher_row) AND NOT pgmatch._will_scan(matcher_row.id) THEN
                PERFORM pgmatch._index_records(pgmatch._ids_between(task.first_id, task.last_id, NULL));
            END IF;
            PERFORM pgmatch._finish_index();
            -- With no earlier result to keep serving, searches need not wait for the model.
            UPDATE pgmatch._matcher m SET build = build.number WHERE id = matcher_row.id AND model IS NULL;
        WHEN 'graph' THEN
            PERFORM pgmatch._finish_vectors();
        WHEN 'probes' THEN
            PERFORM pgmatch._store_probes(ids, everyone => build.changes = 0, with_keys => false);
        WHEN 'candidates' THEN
            -- The shortcuts of a first load rest on counts that cover every record.
            INSERT INTO pairs
            SELECT record, array_agg(other) FROM pgmatch._candidates_of(matcher_row.id, ids, build.changes = 0)
            GROUP BY record;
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
