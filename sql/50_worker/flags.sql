-- What the worker makes of the guard's flags, and of the writes that the guard did not judge.

-- Takes finished entries off the queue and brings the flags of the records in `scope` (NULL: all) up to date.
CREATE OR REPLACE FUNCTION pgmatch._dequeue(matcher_id integer, entries bigint[], scope bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
DECLARE
    writes bigint[];
BEGIN
    WITH done AS (DELETE FROM queue WHERE id = ANY (entries) RETURNING source, key, written, entity)
    SELECT coalesce(array_agg(DISTINCT m.record) FILTER (
        WHERE done.written AND m.size > 1 AND m.entity IS DISTINCT FROM done.entity), '{}')
    INTO writes FROM done JOIN members m USING (source, key);

    -- A flag on a row that is still queued is about a write that no worker has seen.
    UPDATE flags f SET state = CASE WHEN a.entity = b.entity THEN 'confirmed' ELSE 'cleared' END
    FROM members a, members b
    WHERE (scope IS NULL OR a.record = ANY (scope))
      AND (a.source, a.key, b.source, b.key) = (f.source, f.key, f.other_source, f.other_key)
      AND f.state <> CASE WHEN a.entity = b.entity THEN 'confirmed' ELSE 'cleared' END
      AND (f.state <> 'suspected' OR (f.source, f.key) NOT IN (SELECT source, key FROM queue));
    -- The guard may have flagged a row against one whose deletion it could not see yet.
    DELETE FROM flags f USING members a
    WHERE (scope IS NULL OR a.record = ANY (scope)) AND (a.source, a.key) = (f.source, f.key) AND f.state = 'suspected'
      AND NOT EXISTS (SELECT FROM members b WHERE (b.source, b.key) = (f.other_source, f.other_key))
      AND (f.other_source, f.other_key) NOT IN (SELECT source, key FROM queue);

    -- Of rows written together, the first is the original. A row is flagged against its closest original, or else
    -- against the oldest row of its entity.
    INSERT INTO flags (source, key, other_source, other_key, score, state)
    SELECT a.source, a.key, b.source, b.key, coalesce(b.score, a.score), 'confirmed'
    FROM members a, LATERAL (
        SELECT * FROM (
            SELECT m.record, m.source, m.key, e.score FROM (
                SELECT left_record, score FROM edges WHERE right_record = a.record
                UNION ALL SELECT right_record, score FROM edges WHERE left_record = a.record) e(record, score)
            JOIN members m ON m.record = e.record AND m.entity = a.entity
            UNION ALL
            (SELECT record, source, key, NULL FROM members WHERE entity = a.entity AND root LIMIT 1)) o
        WHERE o.record < a.record OR o.record <> ALL (writes)
        ORDER BY o.score DESC NULLS LAST, o.record LIMIT 1) b
    WHERE a.record = ANY (writes)
      AND (SELECT guard <> 'off' FROM pgmatch._matcher WHERE id = matcher_id)
      AND NOT EXISTS (SELECT FROM flags f WHERE (f.source, f.key) = (a.source, a.key) AND f.state <> 'cleared')
      AND NOT EXISTS (SELECT FROM flags f WHERE (f.source, f.key, f.other_source, f.other_key)
                                                = (b.source, b.key, a.source, a.key));
END $$;
