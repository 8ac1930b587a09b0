-- Runs: a first load, rebuild or retraining, cut into tasks. Each task is one transaction, so any worker can take
-- one, and a run that is killed goes on from the last that committed.

-- Puts off a retraining until the entries queued before it are absorbed, so that it sees their rows and labels.
CREATE OR REPLACE FUNCTION pgmatch._put_off_retraining(matcher_row pgmatch._matcher) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    last bigint := coalesce(matcher_row.horizon, (SELECT max(id) FROM queue));
BEGIN
    IF NOT EXISTS (SELECT FROM queue WHERE id <= last AND attempts < pgmatch._limit('attempts')) THEN
        RETURN false;
    END IF;
    UPDATE pgmatch._matcher SET horizon = last WHERE id = matcher_row.id AND horizon IS NULL;
    PERFORM pgmatch._ask(matcher_row.id, 'retrain');
    RETURN true;
END $$;

-- Takes the place of any run in progress. The caller holds the matcher's lock alone. A rebuild that is given a model
-- does not train.
CREATE OR REPLACE FUNCTION pgmatch._start_run(matcher_id integer, action text, model integer DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    matcher_row pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = matcher_id);
    build integer := CASE action WHEN 'rebuild' THEN pgmatch._add_build(matcher_row, model IS NOT NULL)
        ELSE matcher_row.build END;
BEGIN
    PERFORM pgmatch._enter(matcher_id, build);
    IF action = 'retrain' AND pgmatch._put_off_retraining(matcher_row) THEN
        RETURN;
    END IF;
    UPDATE pgmatch._matcher SET horizon = NULL WHERE id = matcher_id AND horizon IS NOT NULL;
    UPDATE pgmatch._build SET settings_checksum = pgmatch._settings_checksum(matcher_id)
    WHERE (matcher, number) = (matcher_id, build);
    DELETE FROM pgmatch._run WHERE matcher = matcher_id;
    INSERT INTO pgmatch._run (matcher, action, build, model)
    VALUES (matcher_id, action, build, CASE
        WHEN action IN ('rescore', 'relink') THEN coalesce(model, matcher_row.model) WHEN action = 'rebuild' THEN model END);
    IF action = 'rebuild' THEN
        PERFORM pgmatch._add_tasks(matcher_id, pgmatch._steps_of('read'), '{}');
    ELSE
        PERFORM pgmatch._clear_work();
        -- A source that came through the queue may have outgrown exact search.
        PERFORM pgmatch._add_tasks(matcher_id, '{graph}', '{}')
        WHERE action <> 'relink' AND EXISTS (SELECT FROM vectors);
        PERFORM pgmatch._add_matching(
            matcher_id, CASE WHEN action <> 'relink' THEN pgmatch._silent_source(matcher_row, action <> 'rescore') END);
    END IF;
END $$;

-- The source that need not seek candidates, if any: the reference, or a far larger side of a link. The few candidates
-- of a record cannot hold many duplicates, so that side must have none: `hoping` leaves it to training to confirm.
CREATE OR REPLACE FUNCTION pgmatch._silent_source(matcher_row pgmatch._matcher, hoping boolean) RETURNS smallint
LANGUAGE plpgsql AS $$
BEGIN
    IF pgmatch._reference(matcher_row.id) IS NOT NULL
        OR (SELECT count(*) FROM pgmatch._source WHERE matcher = matcher_row.id) = 1 THEN
        RETURN pgmatch._reference(matcher_row.id);
    END IF;
    RETURN (
        SELECT s.number
        FROM (SELECT source, count(*) AS size, sum(count(*)) OVER () AS total FROM records GROUP BY source) r
        JOIN pgmatch._source s ON (s.matcher, s.number) = (matcher_row.id, r.source)
        WHERE size >= greatest(pgmatch._limit('silent_records'), pgmatch._limit('silent_ratio') * (total - size))
          AND (pgmatch._declared_free(matcher_row.options, s.number, s.options)
               OR hoping AND matcher_row.options @> '{"across_only": true}' AND NOT matcher_row.options ? 'links'));
END $$;

-- Whether training draws a sample of so many records, and does not read them all.
CREATE OR REPLACE FUNCTION pgmatch._trains_on_sample(records bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE RETURN records > pgmatch._limit('trained_whole');

-- The steps from candidates on, in place of any that the run had. A new threshold needs only the stored edges. So may
-- a model that is trained on a sample, which will tell.
CREATE OR REPLACE FUNCTION pgmatch._add_matching(matcher_id integer, silent_source smallint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    most_drawn constant integer := 50000;
    ids_sql constant text := 'SELECT * FROM pgmatch._matched_ids(%L)';
    everyone constant bigint[] := pgmatch._milestones(matcher_id, format(ids_sql, NULL));
    seeking constant bigint[] := CASE WHEN silent_source IS NULL THEN everyone
                                      ELSE pgmatch._milestones(matcher_id, format(ids_sql, silent_source)) END;
    sampled constant boolean := pgmatch._trains_on_sample(cardinality(seeking) * pgmatch._milestone_gap(matcher_id));
    run pgmatch._run;
BEGIN
    DELETE FROM pgmatch._task
    WHERE matcher = matcher_id AND step = ANY (pgmatch._steps_of('scan') || pgmatch._steps_of('match'));
    UPDATE pgmatch._run
    SET silent = silent_source, sample = CASE WHEN sampled THEN pgmatch._sample(most_drawn, silent_source) END,
        from_edges = action = 'relink' OR action = 'retrain' AND model IS NULL AND sampled AND EXISTS (SELECT FROM keys)
    WHERE matcher = matcher_id RETURNING * INTO run;
    IF NOT run.from_edges AND pgmatch._can_scan(matcher_id) THEN
        PERFORM pgmatch._add_scan(matcher_id, everyone);
    ELSIF NOT run.from_edges THEN
        PERFORM pgmatch._add_tasks(matcher_id, '{candidates}', seeking);
    END IF;
    PERFORM pgmatch._add_tasks(matcher_id, '{train}', '{}') WHERE run.model IS NULL;
    PERFORM pgmatch._add_tasks(matcher_id, '{score}', CASE WHEN run.from_edges THEN everyone ELSE seeking END);
    PERFORM pgmatch._add_tasks(matcher_id, '{connect,link,publish}', everyone);
    PERFORM pgmatch._add_settling(run, everyone);
END $$;

-- The scan has a task for each part of the keys, with the part's number for its range. A new build's probes are
-- stored with its keys.
CREATE OR REPLACE FUNCTION pgmatch._add_scan(matcher_id integer, milestones bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
    keys constant numeric := cardinality(milestones) * pgmatch._milestone_gap(matcher_id)
                             * (jsonb_array_length(p.recipes) + p.width);
BEGIN
    PERFORM pgmatch._add_tasks(matcher_id, '{probes}', milestones)
    WHERE NOT EXISTS (SELECT FROM pgmatch._task WHERE (matcher, step, done) = (matcher_id, 'keys', false));
    PERFORM pgmatch._add_tasks(matcher_id, '{rank}', milestones);
    INSERT INTO pgmatch._task (matcher, step, first_id, last_id)
    SELECT matcher_id, 'scan', part, part FROM generate_series(0, greatest(
        ceil(keys / pgmatch._limit('scanned_keys')), least(pgmatch._task_count(matcher_id, 'rank'), 8)) - 1) part;
END $$;

-- An alias that has given its values to its listing's main record takes no further part.
CREATE OR REPLACE FUNCTION pgmatch._matched_ids(but_source smallint) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT id FROM records WHERE (but_source IS NULL OR source <> but_source)
    AND NOT EXISTS (SELECT FROM aliases WHERE record = id AND main <> record)
$$;

CREATE OR REPLACE FUNCTION pgmatch._ids_between(first_id bigint, last_id bigint, but_source smallint) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM pgmatch._matched_ids(but_source) id WHERE id BETWEEN first_id AND last_id ORDER BY id);
END $$;

-- The tables of a build that hold a run's work in progress, and are empty between runs.
CREATE OR REPLACE FUNCTION pgmatch._run_tables() RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN '{covered,absorbed,relinked,probes,parcels,new_members,new_edges,new_history}'::text[];

CREATE OR REPLACE FUNCTION pgmatch._clear_work() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmatch._empty(name) FROM unnest(pgmatch._run_tables()) name WHERE pg_relation_size(name::regclass) > 0;
END $$;
