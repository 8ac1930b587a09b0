-- What the queue says of each row, and adding to it what no trigger saw.

-- For each row with one of these entries: its first entry, and the one that tells how it is now. That is NULL if the
-- row is as it was before them.
--
-- Transactions queue their writes to a row in order. Within one they may not: a user's own trigger that changes the
-- row again is captured first. So a transaction leaves the version that it wrote more often than it replaced. A
-- reconciliation may have read the row before a write with a lower id committed, so it ranks below any write.
CREATE OR REPLACE FUNCTION pgmatch._outcomes(entries bigint[])
RETURNS TABLE (source smallint, key text, first_id bigint, last_id bigint)
LANGUAGE sql STABLE AS $$
    WITH version AS (
        SELECT q.source, q.key, q.compared, min(q.id) AS first_id, max(v.id) AS id, sum(v.times) > 0 AS remains
        FROM queue q, LATERAL (VALUES
            (q.digest, q.id, (NOT q.superseded AND (q.gone OR q.raw IS NOT NULL))::integer),
            (q.replaces, NULL, -(NOT q.superseded AND q.written AND NOT q.compared)::integer)) v(digest, id, times)
        WHERE q.id IN (SELECT unnest(entries))
        GROUP BY q.source, q.key, q.compared, q.queued_at, v.digest)
    SELECT source, key, min(first_id),
           coalesce(max(id) FILTER (WHERE remains AND NOT compared), max(id) FILTER (WHERE remains))
    FROM version GROUP BY source, key
$$;

-- Whether an entry is of a write whose values this build cannot read, since the matched columns have changed.
CREATE OR REPLACE FUNCTION pgmatch._illegible(build pgmatch._build, written boolean, superseded boolean, layout integer)
RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT written AND NOT superseded AND layout IS DISTINCT FROM build.layout $$;

CREATE OR REPLACE FUNCTION pgmatch._hold_sources(matcher_id integer) RETURNS void
LANGUAGE sql AS $$ SELECT pgmatch._hold(relation) FROM pgmatch._table WHERE matcher = matcher_id $$;

-- Queues every row that differs from what the copy and the queue say, and gives parked rows another chance.
CREATE OR REPLACE FUNCTION pgmatch._reconcile(in_use pgmatch._build) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' SET enable_nestloop = off AS $$
DECLARE
    origin pgmatch._source;
    earlier bigint[];
BEGIN
    PERFORM pgmatch._hold_sources(in_use.matcher);
    UPDATE queue SET attempts = 0, error = NULL WHERE attempts > 0;
    FOR origin IN SELECT * FROM pgmatch._source WHERE matcher = in_use.matcher LOOP
        PERFORM pgmatch._copy_related(origin);
        -- Only entries that were committed before the table is read can be overruled by what it shows.
        earlier := ARRAY(SELECT id FROM queue WHERE source = origin.number);
        WITH queued AS (
            SELECT key, q.id IS NOT NULL AS telling, q.digest, key IN (
                       SELECT key FROM queue WHERE pgmatch._illegible(in_use, written, superseded, layout)) AS illegible
            FROM (SELECT key, last_id FROM pgmatch._outcomes(earlier)) o
            LEFT JOIN (SELECT id, digest FROM queue) q ON q.id = o.last_id
        ), differing AS MATERIALIZED (
            SELECT key, theirs.block, theirs.raw
            FROM pgmatch._all_rows(origin, in_use.watched) theirs
            FULL JOIN (SELECT key, digest FROM records WHERE source = origin.number) ours USING (key)
            FULL JOIN queued USING (key)
            WHERE queued.illegible OR pgmatch._digest(theirs.raw, theirs.block)
                IS DISTINCT FROM CASE WHEN queued.telling THEN queued.digest ELSE ours.digest END
        ), overruled AS (
            UPDATE queue SET superseded = true
            WHERE id IN (SELECT unnest(earlier)) AND key IN (SELECT key FROM differing)
                AND (gone OR written OR compared)
        )
        INSERT INTO queue (source, key, gone, compared, layout, digest, block, raw)
        SELECT origin.number, key, raw IS NULL, true, in_use.layout, pgmatch._digest(raw, block), block, raw
        FROM differing;
    END LOOP;
    UPDATE pgmatch._build b SET files = pgmatch._files(b.matcher)
    WHERE (b.matcher, b.number) = (in_use.matcher, in_use.number);
END $$;

-- Queue entries, records and entities are all numbered from it, so no id is ever used for two things.
CREATE OR REPLACE FUNCTION pgmatch._id_sequence() RETURNS regclass
LANGUAGE sql STABLE AS $$ SELECT pg_get_serial_sequence('queue', 'id')::regclass $$;
