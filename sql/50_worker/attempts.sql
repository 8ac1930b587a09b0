-- Taking a task of a run, or a batch of the queue. An attempt is counted in a transaction of its own before it starts,
-- so that it counts even if the worker is killed or its connection is cut.

-- Between that transaction and the one that does the work, only this keeps other workers off.
CREATE OR REPLACE FUNCTION pgmatch._just_begun(attempted_at timestamptz) RETURNS boolean
LANGUAGE sql AS $$ SELECT coalesce(clock_timestamp() - attempted_at BETWEEN '0' AND '2 seconds', false) $$;

CREATE OR REPLACE FUNCTION pgmatch._cut_short() RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT 'the worker was killed, ran out of memory or lost its connection' $$;

-- False if the run's tasks must not start. A run that a rebuild will replace lets go of the lock, for upkeep to have.
CREATE OR REPLACE FUNCTION pgmatch._join_run(matcher_id integer) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    RETURN NOT EXISTS (SELECT FROM pgmatch._request WHERE matcher = matcher_id AND action = 'rebuild')
        AND pg_try_advisory_xact_lock_shared(pgmatch._lock_space(), matcher_id);
END $$;

-- A task of the matcher's run that can start now, held until the transaction ends. One that is a step of its own goes
-- first, so that the others can go on beside it.
CREATE OR REPLACE FUNCTION pgmatch._work_claim_task(matcher_id integer)
RETURNS TABLE (
    id bigint, step text, in_sql boolean, heavy boolean, first_id bigint, last_id bigint, done bigint, total bigint,
    was_cut_short boolean
)
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    open_steps text[];
    task pgmatch._task;
BEGIN
    IF NOT pgmatch._join_run(matcher_id) THEN
        RETURN;
    END IF;
    open_steps := pgmatch._open_steps(matcher_id);
    SELECT t.* INTO task FROM pgmatch._task t JOIN pgmatch._matcher m ON m.id = t.matcher
    WHERE t.matcher = matcher_id AND NOT t.done AND pgmatch._halted(m) IS NULL
      AND t.step = ANY (open_steps) AND NOT pgmatch._just_begun(t.attempted_at)
    ORDER BY t.last_id - t.first_id < 9223372036854775807, t.id LIMIT 1 FOR UPDATE OF t SKIP LOCKED;
    RETURN QUERY
    SELECT task.id, s.name, s.in_sql, s.heavy, task.first_id, task.last_id, count(*) FILTER (WHERE t.done), count(*),
           task.attempted_at IS NOT NULL
    FROM pgmatch._task t JOIN pgmatch._steps() s ON s.name = t.step
    WHERE t.matcher = matcher_id AND t.step = task.step GROUP BY s.name, s.in_sql, s.heavy;
END $$;

-- Counts an attempt at a claimed task. False if it has had all its attempts, which stops the matcher.
CREATE OR REPLACE FUNCTION pgmatch._work_begin_task(matcher_id integer, task_id bigint) RETURNS boolean
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    UPDATE pgmatch._task SET attempts = attempts + 1, attempted_at = clock_timestamp()
    WHERE (matcher, id) = (matcher_id, task_id) AND attempts < pgmatch._limit('task_attempts');
    IF FOUND THEN
        RETURN true;
    END IF;
    PERFORM pgmatch._work_fail_task(matcher_id, task_id, pgmatch._cut_short());
    RETURN false;
END $$;

-- Holds a task that has begun until the transaction ends. False if it is no longer to be done.
CREATE OR REPLACE FUNCTION pgmatch._work_hold_task(matcher_id integer, task_id bigint) RETURNS boolean
LANGUAGE plpgsql @as_owner@ SET lock_timeout = '200ms' AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    -- Upkeep may have come in between, and is brief.
    PERFORM pg_advisory_xact_lock_shared(pgmatch._lock_space(), matcher_id);
    PERFORM FROM pgmatch._task WHERE (matcher, id) = (matcher_id, task_id) AND NOT done FOR UPDATE;
    RETURN FOUND;
END $$;

-- Does the task if it is one for SQL, and marks it done.
CREATE OR REPLACE FUNCTION pgmatch._work_finish_task(task_id bigint) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher, 'admin') FROM pgmatch._task WHERE id = task_id;
    PERFORM pgmatch._do_task(t) FROM pgmatch._task t JOIN pgmatch._steps() s ON s.name = t.step
    WHERE t.id = task_id AND s.in_sql;
    UPDATE pgmatch._task SET done = true WHERE id = task_id;
END $$;

-- Ends an attempt that did not finish its task. With no cause it was no failure, and does not count.
CREATE OR REPLACE FUNCTION pgmatch._work_fail_task(matcher_id integer, task_id bigint, cause text) RETURNS void
LANGUAGE sql @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'admin');
    WITH failed AS (
        UPDATE pgmatch._task SET attempts = greatest(attempts - (cause IS NULL)::integer, 0), attempted_at = NULL
        WHERE (matcher, id) = (matcher_id, task_id) AND NOT done RETURNING *)
    UPDATE pgmatch._matcher m
    SET problem = format('the step "%s" keeps failing (%s); pgmatch.resume tries again', failed.step, cause)
    FROM failed WHERE m.id = failed.matcher AND failed.attempts >= pgmatch._limit('task_attempts')
$$;

-- Takes the matcher for a batch, and gives its build, which is NULL unless it can absorb changes now. The batch must
-- leave alone any row that has an entry up to `after_entry`.
CREATE OR REPLACE FUNCTION pgmatch._take_for_batch(
    matcher_id integer, OUT in_use pgmatch._build, OUT after_entry bigint
)
LANGUAGE plpgsql AS $$
DECLARE
    taken pgmatch._matcher;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    -- A run can begin or end before the lock is taken, so each branch looks again.
    IF EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_id) THEN
        taken := pgmatch._take_beside_run(matcher_id);
        after_entry := pgmatch._live_after(matcher_id);
    ELSE
        taken := pgmatch._take(matcher_id);
        after_entry := (SELECT 0 WHERE NOT EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_id));
    END IF;
    in_use := pgmatch._build_in_use(matcher_id);
    IF after_entry IS NULL OR taken.model IS NULL OR pgmatch._halted(taken) IS NOT NULL
       OR in_use.layout IS DISTINCT FROM taken.layout OR pgmatch._outdated(matcher_id, taken.build, taken.model) THEN
        in_use := NULL;
    END IF;
END $$;

-- Whether a row is left to the rebuild, since it has an entry up to this one.
CREATE OR REPLACE FUNCTION pgmatch._left_to_rebuild(of_source smallint, of_key text, last_entry bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM queue WHERE (key, source) = (of_key, of_source) AND id + 0 <= last_entry);
END $$;

-- Counts an attempt at the oldest entries. Entries that failed before go in ever smaller batches, until the row at
-- fault is alone and can be parked. Only a batch `beside_run` may go without upkeep first.
CREATE OR REPLACE FUNCTION pgmatch._work_begin_batch(
    matcher_id integer, size integer, beside_run boolean, OUT entries bigint[], OUT was_cut_short boolean
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
DECLARE
    taken record;
    oldest record;
BEGIN
    was_cut_short := false;
    taken := pgmatch._take_for_batch(matcher_id);
    IF (taken.in_use).number IS NULL OR beside_run AND pgmatch._live_after(matcher_id) IS NULL THEN
        RETURN;
    END IF;
    SELECT attempts, attempted_at INTO oldest FROM queue
    WHERE attempts < pgmatch._limit('attempts') AND id > taken.after_entry
      AND (taken.after_entry = 0 OR NOT pgmatch._left_to_rebuild(source, key, taken.after_entry))
    ORDER BY id LIMIT 1;
    IF pgmatch._just_begun(oldest.attempted_at) THEN
        RETURN;
    END IF;
    was_cut_short := oldest.attempted_at IS NOT NULL;
    entries := ARRAY(
        SELECT id FROM queue WHERE attempts = oldest.attempts AND id > taken.after_entry
          AND (taken.after_entry = 0 OR NOT pgmatch._left_to_rebuild(source, key, taken.after_entry))
        ORDER BY id LIMIT greatest(size >> 3 * oldest.attempts, 1) FOR UPDATE SKIP LOCKED);
    UPDATE queue SET attempts = attempts + 1, attempted_at = clock_timestamp(), error = pgmatch._cut_short()
    WHERE id = ANY (entries);
    -- The count need not outlive a crash of the server, so the batch need not wait for the disk twice.
    PERFORM set_config('synchronous_commit', 'off', true);
END $$;

-- All the entries of the rows that a batch has begun on, since a row's entries are read together. Empty if the batch
-- cannot go ahead.
CREATE OR REPLACE FUNCTION pgmatch._work_hold_batch(matcher_id integer, begun bigint[]) RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
DECLARE
    taken constant record := pgmatch._take_for_batch(matcher_id);
    in_use constant pgmatch._build := taken.in_use;
    entries bigint[];
    illegible boolean;
BEGIN
    IF in_use.number IS NOT NULL THEN
        SELECT array_agg(q.id), bool_or(pgmatch._illegible(in_use, q.written, q.superseded, q.layout)) INTO entries, illegible
        FROM (SELECT DISTINCT source, key FROM queue WHERE id = ANY (begun)) k,
             LATERAL (SELECT * FROM queue WHERE (key, source) = (k.key, k.source) OFFSET 0) q;
    END IF;
    IF illegible THEN
        PERFORM pgmatch._ask(matcher_id, 'reconcile');
        RETURN '{}';
    END IF;
    -- A rebuild may have read these rows since the batch began.
    RETURN CASE WHEN taken.after_entry < ALL (entries) THEN entries END;
END $$;

-- Ends an attempt that did not finish its batch. With no cause it was no failure, and does not count.
CREATE OR REPLACE FUNCTION pgmatch._work_fail_batch(matcher_id integer, entries bigint[], cause text) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    UPDATE queue SET attempts = greatest(attempts - (cause IS NULL)::integer, 0), attempted_at = NULL, error = cause
    WHERE id = ANY (ARRAY(SELECT id FROM queue WHERE id = ANY (entries) FOR UPDATE SKIP LOCKED));
END $$;
