-- Runs: a first load, rebuild or retraining, cut into tasks. Each task is one transaction, so any worker can take
-- one, and a run that is killed goes on from the last that committed. A step starts when the one before has ended.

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
        IF action = 'relink' THEN
            PERFORM pgmatch._add_tasks(matcher_id, '{link}', '{}');
        ELSE
            -- A source that came through the queue may have outgrown exact search.
            PERFORM pgmatch._add_tasks(matcher_id, '{graph}', '{}') WHERE EXISTS (SELECT FROM vectors);
            PERFORM pgmatch._add_matching(matcher_id, pgmatch._silent_source(matcher_row, action <> 'rescore'));
            IF pgmatch._can_scan(matcher_id) THEN
                PERFORM pgmatch._add_tasks(matcher_id, pgmatch._steps_of('scan'),
                                           pgmatch._ids_between(0, 9223372036854775807, NULL));
            END IF;
        END IF;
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

-- The steps from candidates on, in place of any that the run had.
CREATE OR REPLACE FUNCTION pgmatch._add_matching(matcher_id integer, silent_source smallint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    run pgmatch._run;
BEGIN
    UPDATE pgmatch._run SET silent = silent_source WHERE matcher = matcher_id RETURNING * INTO run;
    DELETE FROM pgmatch._task WHERE matcher = matcher_id AND step = ANY (pgmatch._steps_of('match'));
    PERFORM pgmatch._add_tasks(
        matcher_id, array_remove(pgmatch._steps_of('match'), CASE WHEN run.model IS NOT NULL THEN 'train' END),
        pgmatch._ids_between(0, 9223372036854775807, silent_source));
END $$;

-- An alias that has given its values to its listing's main record takes no further part.
CREATE OR REPLACE FUNCTION pgmatch._ids_between(first_id bigint, last_id bigint, but_source smallint) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM records WHERE id BETWEEN first_id AND last_id AND source IS DISTINCT FROM but_source
        AND NOT EXISTS (SELECT FROM aliases WHERE record = id AND main <> record) ORDER BY id);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._clear_work() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmatch._empty('probes'), pgmatch._empty('pairs'), pgmatch._empty('scored'), pgmatch._empty('covered');
END $$;
