-- The step `settle`. A new model changes nearly every score, but few entities. So a large rebuild writes the scores of
-- the entities that stay as they are beforehand, a range at a time, and live changes wait only while the rest is
-- published.

-- The first half of the advisory lock that the tasks of this step share. A batch waits for it and takes it alone, so
-- that it never links half of one tree of edges with half of another.
CREATE OR REPLACE FUNCTION pgmatch._settling_lock_space() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT pgmatch._lock_space() + 4 $$;

-- Adds the step to a run that goes beside live changes, unless all its result can be published in a moment.
CREATE OR REPLACE FUNCTION pgmatch._add_settling(run pgmatch._run, milestones bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pgmatch._goes_beside_changes(run.matcher, run.build)
       OR pgmatch._is_written_at_once(pgmatch._build_numbered(run.matcher, run.build)) THEN
        RETURN;
    END IF;
    -- A first load would only be slowed by these, so the templates lack them.
    IF to_regclass('new_members_record') IS NULL THEN
        CREATE INDEX new_members_record ON new_members (record);
        CREATE INDEX new_members_regrouped ON new_members (entity) WHERE regrouped;
        CREATE INDEX new_edges_left ON new_edges (left_record);
        CREATE INDEX new_edges_right ON new_edges (right_record);
    END IF;
    PERFORM pgmatch._add_tasks(run.matcher, '{settle}', milestones);
END $$;

-- The records of the entities that have their root in a range, that the staged result leaves as they are, and that no
-- batch has touched.
CREATE OR REPLACE FUNCTION pgmatch._steady_records(first_id bigint, last_id bigint) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT unnest(whole.records)
    FROM members first, LATERAL (
        SELECT array_agg(m.record) AS records,
               bool_or(n.regrouped OR touched.record IS NOT NULL) IS TRUE AS is_disturbed
        FROM members m LEFT JOIN new_members n USING (record) LEFT JOIN relinked touched USING (record)
        WHERE m.entity = first.entity) whole
    WHERE first.record BETWEEN first_id AND last_id AND first.root AND NOT whole.is_disturbed
      AND NOT EXISTS (SELECT FROM new_members n WHERE n.entity = first.entity AND n.regrouped)
$$;

-- Moves what is staged for those records into the result. An edge stays staged if its other end is no member yet, or
-- has been touched by a batch.
CREATE OR REPLACE FUNCTION pgmatch._settle(matcher_id integer, first_id bigint, last_id bigint) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET enable_material = off SET enable_memoize = off AS $$
DECLARE
    steady bigint[];
BEGIN
    PERFORM pg_advisory_xact_lock_shared(pgmatch._settling_lock_space(), matcher_id);
    steady := ARRAY(SELECT * FROM pgmatch._steady_records(first_id, last_id) ORDER BY 1);
    WITH staged AS (DELETE FROM new_members WHERE record = ANY (steady) RETURNING record, score)
    UPDATE members m SET score = staged.score FROM staged WHERE m.record = staged.record;
    WITH staged AS (
        DELETE FROM new_edges WHERE left_record = ANY (steady)
          AND EXISTS (SELECT FROM members WHERE record = right_record OFFSET 0)
          AND NOT EXISTS (SELECT FROM relinked WHERE record = right_record OFFSET 0)
        RETURNING *
    ), dropped AS (
        DELETE FROM edges e USING staged n
        WHERE (e.left_record, e.right_record) = (n.left_record, n.right_record) AND n.score IS NULL
    )
    INSERT INTO edges (left_record, right_record, score, accepted, extra, refusal, rival)
    SELECT left_record, right_record, score, accepted, extra, refusal, rival FROM staged WHERE score IS NOT NULL
    ON CONFLICT (left_record, right_record) DO UPDATE SET (score, accepted, extra, refusal, rival)
        = (excluded.score, excluded.accepted, excluded.extra, excluded.refusal, excluded.rival);
END $$;
