-- How workers find work and keep out of each other's way. Every function named _work_* is a worker's entry point.
-- Locks last one transaction, so they are safe through a pooler, and a killed worker frees them at once.

CREATE OR REPLACE FUNCTION pgmatch._halted(matcher_row pgmatch._matcher) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce(CASE WHEN matcher_row.paused THEN 'paused by pgmatch.pause' END,
        (SELECT min(problem) FROM pgmatch._table WHERE matcher = matcher_row.id), matcher_row.problem)
$$;

-- The matchers whose work the caller may do.
CREATE OR REPLACE FUNCTION pgmatch._served_matchers() RETURNS SETOF pgmatch._matcher
LANGUAGE sql STABLE AS $$
    SELECT * FROM pgmatch._matcher m WHERE (SELECT pgmatch._may(NULL, 'work')) OR pgmatch._may(m.name, 'admin')
$$;

-- What each matcher is waiting for. Workers poll it, so it must stay cheap.
CREATE OR REPLACE FUNCTION pgmatch._work_due()
RETURNS TABLE (
    id integer, name text, halted text, failed boolean, requested boolean, running boolean, queued boolean,
    look_due boolean
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off SET lock_timeout = '100ms' AS $$
BEGIN
    FOR id, name, halted, failed, requested, running, look_due IN
        SELECT m.id, m.name, pgmatch._halted(m), m.problem IS NOT NULL,
               EXISTS (SELECT FROM pgmatch._request r WHERE r.matcher = m.id),
               EXISTS (SELECT FROM pgmatch._run r WHERE r.matcher = m.id),
               NOT m.paused AND EXISTS (SELECT FROM pgmatch._source s WHERE s.matcher = m.id
                   AND CASE WHEN s.next_look <= clock_timestamp() THEN pgmatch._needs_looks(s) END)
        FROM pgmatch._served_matchers() m ORDER BY m.id
    LOOP
        BEGIN
            EXECUTE format('SELECT EXISTS (SELECT FROM %1$I.queue WHERE id > 0 AND attempts < %2$s)
                                OR EXISTS (SELECT FROM %1$I.part_changes WHERE related > 0)',
                           pgmatch._schema(id), pgmatch._limit('attempts')) INTO queued;
            RETURN NEXT;
        EXCEPTION WHEN undefined_table OR lock_not_available THEN NULL;  -- it is being dropped
        END;
    END LOOP;
END $$;

-- Takes the matcher for this transaction and enters it. NULL if another worker has it, or it is paused or gone.
CREATE OR REPLACE FUNCTION pgmatch._take(matcher_id integer) RETURNS pgmatch._matcher
LANGUAGE plpgsql AS $$
DECLARE
    matcher_row pgmatch._matcher;
BEGIN
    IF pg_try_advisory_xact_lock(pgmatch._lock_space(), matcher_id) THEN
        SELECT * INTO matcher_row FROM pgmatch._matcher WHERE id = matcher_id AND NOT paused;
        PERFORM pgmatch._enter(matcher_id, matcher_row.build);
    END IF;
    RETURN matcher_row;
END $$;

-- A writer's transaction may still be reading an old build, so this never waits for one.
CREATE OR REPLACE FUNCTION pgmatch._drop_old_builds(matcher_row pgmatch._matcher) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '1ms' AS $$
DECLARE
    old integer;
BEGIN
    FOR old IN
        DELETE FROM pgmatch._build b WHERE matcher = matcher_row.id AND number IS DISTINCT FROM matcher_row.build
        AND NOT EXISTS (SELECT FROM pgmatch._run r WHERE (r.matcher, r.build) = (b.matcher, b.number)) RETURNING number
    LOOP
        PERFORM pgmatch._move_households(matcher_row);
        PERFORM pgmatch._drop_schema(pgmatch._schema(matcher_row.id, old));
    END LOOP;
EXCEPTION WHEN lock_not_available THEN NULL;
END $$;

-- Keeps the mark that a crash would wipe, the last of the trigger's fallbacks, and readers for the sources whose
-- owners pgmatch's owner can act as.
CREATE OR REPLACE FUNCTION pgmatch._prepare_to_follow(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO pgmatch._uptime SELECT WHERE pgmatch._up_since() IS NULL;
    DELETE FROM pgmatch._fallback WHERE matcher = matcher_id
    AND happened_at < (SELECT max(happened_at) FROM pgmatch._fallback WHERE matcher = matcher_id);
    -- A note is committed only if the guard failed before it could take it.
    IF EXISTS (SELECT FROM pgmatch._related WHERE matcher = matcher_id) THEN
        DELETE FROM pgmatch._written WHERE matcher = matcher_id;
    END IF;
    PERFORM pgmatch._make_reader(pgmatch._as_it_is_now(s))
    FROM pgmatch._sources_and_related() s JOIN pg_class c ON c.oid = pgmatch._locate(s)
    WHERE s.matcher = matcher_id AND pg_get_userbyid(c.relowner) <> current_user
      AND pg_has_role(c.relowner, 'SET') AND pg_has_role(c.relowner, 'USAGE');
END $$;

-- Follows the sources' schema changes and turns requests into runs. False if the matcher could not be taken.
CREATE OR REPLACE FUNCTION pgmatch._work_upkeep(matcher_id integer) RETURNS boolean
LANGUAGE plpgsql @as_owner@ SET lock_timeout = '2s' AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._take(matcher_id);
    build pgmatch._build;
    asked text[];
    wanted_model integer;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    IF matcher_row.id IS NULL THEN
        RETURN false;
    END IF;
    PERFORM pgmatch._drop_old_builds(matcher_row);
    PERFORM pgmatch._prepare_to_follow(matcher_id);
    PERFORM pgmatch._follow(matcher_row.name, s) FROM pgmatch._sources_and_related() s
    WHERE matcher = matcher_id AND signature IS NOT NULL;
    IF EXISTS (SELECT FROM pgmatch._table WHERE matcher = matcher_id AND problem IS NOT NULL) THEN
        -- The triggers ask again at every write that they cannot queue; mending the source asks once more.
        DELETE FROM pgmatch._request WHERE matcher = matcher_id AND action = 'reconcile';
        RETURN true;
    END IF;
    PERFORM pgmatch._define_row_functions(matcher_id);
    asked := ARRAY(SELECT DISTINCT action FROM pgmatch._request WHERE matcher = matcher_id);
    IF matcher_row.problem IS NOT NULL AND asked <> '{}' THEN
        UPDATE pgmatch._matcher SET problem = NULL WHERE id = matcher_id;
        UPDATE pgmatch._task SET attempts = 0 WHERE matcher = matcher_id;
    END IF;
    IF 'rebuild' <> ALL (asked) THEN
        IF EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_id) THEN
            RETURN true;
        END IF;
        SELECT * INTO build FROM pgmatch._build WHERE (matcher, number) = (matcher_id, matcher_row.build);
        PERFORM pgmatch._index_results(matcher_id);
        DELETE FROM pgmatch._request WHERE matcher = matcher_id AND action = 'reconcile';
        IF FOUND THEN
            PERFORM pgmatch._reconcile(build);
        END IF;
        PERFORM pgmatch._pass_on_changed_parts(build);
    END IF;
    WITH taken AS (DELETE FROM pgmatch._request WHERE matcher = matcher_id AND action <> 'reconcile' RETURNING *)
    SELECT array_agg(action), (array_agg(model) FILTER (WHERE model IS NOT NULL))[count(model)]
    INTO asked, wanted_model FROM taken;
    IF 'rebuild' = ANY (asked) THEN
        PERFORM pgmatch._start_run(matcher_id, 'rebuild');
    ELSIF asked IS NOT NULL THEN
        PERFORM pgmatch._start_run(matcher_id, action, wanted_model)
        FROM unnest('{retrain,rescore,relink}'::text[]) action WHERE action = ANY (asked) LIMIT 1;
    END IF;
    -- A retraining that is put off until the queue is absorbed must not keep a rebuild from taking that over.
    IF NOT EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_id) THEN
        PERFORM pgmatch._rebuild_if_due(matcher_row, build);
    END IF;
    RETURN true;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_halt(matcher_id integer, cause text) RETURNS void
LANGUAGE sql @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'admin');
    UPDATE pgmatch._matcher SET problem = format('its upkeep fails (%s); pgmatch.resume tries again', cause)
    WHERE id = matcher_id
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_tidy(matcher_id integer) RETURNS void
LANGUAGE sql @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'admin');
    SELECT pgmatch._drop_old_builds(matcher_row) FROM pgmatch._take(matcher_id) matcher_row WHERE matcher_row.id IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_queue_span(matcher_id integer, OUT oldest bigint, OUT newest bigint)
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    SELECT min(id), max(id) INTO oldest, newest FROM queue WHERE attempts < pgmatch._limit('attempts');
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_heartbeat(worker uuid, running boolean) RETURNS void
LANGUAGE sql @as_owner@ AS $$
    INSERT INTO pgmatch._worker SELECT worker, running, now() WHERE pgmatch._may(NULL, 'work')
    ON CONFLICT (id) DO UPDATE SET running = excluded.running, seen_at = excluded.seen_at;
    DELETE FROM pgmatch._worker WHERE id IN (
        SELECT id FROM pgmatch._worker WHERE seen_at < now() - interval '10 minutes' FOR UPDATE SKIP LOCKED);
$$;

CREATE OR REPLACE FUNCTION pgmatch._worker_running() RETURNS boolean
LANGUAGE sql STABLE @as_owner@ AS $$
    SELECT EXISTS (SELECT FROM pgmatch._worker WHERE running AND seen_at > statement_timestamp() - interval '30 seconds')
$$;
