-- What the worker writes. A result is stored in one transaction, so readers see the old one or the new one.

-- Training reads every label after this, so requests that are visible now are met, unless a labelled row is pending.
CREATE OR REPLACE FUNCTION pgmatch._work_begin_training(matcher_id integer, build integer) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    DELETE FROM pgmatch._request WHERE matcher = matcher_id AND action = 'retrain' AND NOT EXISTS (
        SELECT FROM decisions d, LATERAL (VALUES (left_source, left_key), (right_source, right_key)) e(source, key)
        JOIN queue q USING (source, key)
        WHERE d.origin = 'label' AND NOT EXISTS (SELECT FROM covered WHERE entry = q.id));
END $$;

-- Training found duplicates in the silent source, so the run goes back to have it seek candidates too.
CREATE OR REPLACE FUNCTION pgmatch._work_end_silence(matcher_id integer, build integer) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    PERFORM pgmatch._empty('pairs');
    PERFORM pgmatch._add_matching(matcher_id, NULL);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_put_model(
    matcher_id integer, threshold float8, weights real[], summary jsonb, settings json, booster bytea, counts bytea
) RETURNS void
LANGUAGE sql @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'admin');
    WITH stored AS (
        INSERT INTO pgmatch._model (matcher, version, format, fields, kinds, threshold, weights, summary, settings, booster, counts)
        SELECT matcher_id, (SELECT coalesce(max(version), 0) + 1 FROM pgmatch._model WHERE matcher = matcher_id),
               pgmatch._model_format(), b.fields, b.kinds, threshold, _work_put_model.weights, summary, settings, booster, counts
        FROM pgmatch._run r JOIN pgmatch._build b ON (b.matcher, b.number) = (r.matcher, r.build)
        WHERE r.matcher = matcher_id RETURNING version)
    UPDATE pgmatch._run SET model = stored.version FROM stored WHERE matcher = matcher_id
$$;

-- Labels between these records stop binding, and all others bind.
CREATE OR REPLACE FUNCTION pgmatch._work_unbind(matcher_id integer, build integer, lefts bigint[], rights bigint[])
RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    UPDATE decisions SET binding = true WHERE NOT binding AND origin = 'label';
    UPDATE decisions d SET binding = false
    FROM unnest(lefts || rights, rights || lefts) p(one, other)
    JOIN records a ON a.id = p.one JOIN records b ON b.id = p.other
    WHERE (d.left_source, d.left_key, d.right_source, d.right_key) = (a.source, a.key, b.source, b.key)
      AND d.origin = 'label';
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_put_scored(
    matcher_id integer, build integer, lefts bigint[], rights bigint[], scores real[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    INSERT INTO scored VALUES (lefts, rights, scores);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_new_ids(matcher_id integer, count integer) RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    ids regclass;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    ids := pgmatch._id_sequence();
    RETURN ARRAY(SELECT nextval(ids) FROM generate_series(1, count));
END $$;

-- Clears the way for a run's result: all edges go, and so does every row that the build no longer has.
CREATE OR REPLACE FUNCTION pgmatch._work_begin_result(matcher_id integer, build integer) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    DELETE FROM edges;
    PERFORM pgmatch._depart(matcher_id, coalesce((pgmatch._build_in_use(matcher_id)).number, build),
                            array_agg(source), array_agg(key), array_agg(id))
    FROM (SELECT source, key, min(id) AS id
          FROM (SELECT source, key, record AS id FROM members
                UNION ALL SELECT source, key, id FROM queue JOIN covered ON entry = id) k
          WHERE NOT EXISTS (SELECT FROM records r WHERE (r.source, r.key) = (k.source, k.key))
          GROUP BY source, key) gone;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_put_edges(
    matcher_id integer, cleared boolean, lefts bigint[], rights bigint[], scores real[], accepts boolean[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    IF cleared THEN
        INSERT INTO edges SELECT unnest(lefts), unnest(rights), unnest(scores), unnest(accepts);
    ELSE
        INSERT INTO edges AS e SELECT unnest(lefts), unnest(rights), unnest(scores), unnest(accepts)
        ON CONFLICT (left_record, right_record) DO UPDATE
        SET score = excluded.score, accepted = excluded.accepted, refusal = NULL, rival = NULL
        WHERE (e.score, e.accepted) <> (excluded.score, excluded.accepted) OR e.refusal IS NOT NULL;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_put_refusals(
    matcher_id integer, lefts bigint[], rights bigint[], reasons text[], rivals bigint[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    UPDATE edges SET refusal = r.reason, rival = nullif(r.rival, 0)
    FROM unnest(lefts, rights, reasons, rivals) r(one, other, reason, rival) WHERE (left_record, right_record) = (r.one, r.other);
END $$;

-- A NaN score is that of a record on its own.
CREATE OR REPLACE FUNCTION pgmatch._work_put_members(
    matcher_id integer, build integer, ids bigint[], entities bigint[], sizes bigint[], scores real[], roots boolean[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET random_page_cost = 1 SET work_mem = '128MB' AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    MERGE INTO members m
    USING (SELECT r.id, r.source, r.key, n.entity, n.size, nullif(n.score, 'NaN') AS score, n.root
           FROM (SELECT unnest(ids) AS id, unnest(entities) AS entity, unnest(sizes) AS size,
                        unnest(scores) AS score, unnest(roots) AS root) n
           JOIN records r USING (id)) n ON m.record = n.id
    WHEN MATCHED AND (m.entity, m.size, m.score, m.root) IS DISTINCT FROM (n.entity, n.size, n.score, n.root) THEN
        UPDATE SET entity = n.entity, size = n.size, score = n.score, root = n.root
    WHEN NOT MATCHED THEN
        INSERT (record, entity, size, score, source, root, key)
        VALUES (n.id, n.entity, n.size, n.score, n.source, n.root, n.key);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_put_history(matcher_id integer, merges boolean[], olds bigint[], news bigint[])
RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    INSERT INTO history (event, entity, new_entity)
    SELECT CASE WHEN merged THEN 'merge' ELSE 'split' END, old, new FROM unnest(merges, olds, news) h(merged, old, new);
END $$;

-- Ends a run: from this commit on, searches and live changes use its build and its model.
CREATE OR REPLACE FUNCTION pgmatch._work_finish_run(matcher_id integer) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET maintenance_work_mem = '256MB' AS $$
DECLARE
    run pgmatch._run;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    DELETE FROM pgmatch._run WHERE matcher = matcher_id RETURNING * INTO run;
    PERFORM pgmatch._enter(matcher_id, run.build);
    PERFORM pgmatch._index_results(matcher_id);
    ANALYZE members (record, entity, source, root), edges;
    PERFORM pgmatch._dequeue(matcher_id, ARRAY(SELECT entry FROM covered), NULL);
    DELETE FROM departed d USING members m WHERE m.record = d.record;
    UPDATE pgmatch._source SET predates_readers = false WHERE matcher = matcher_id AND predates_readers;
    PERFORM pgmatch._clear_work();
    PERFORM pgmatch._reshape_golden(matcher_id);
    PERFORM pgmatch._create_views(matcher_id, only_missing => true);
    PERFORM pgmatch._refresh_golden(matcher_id, run.build, NULL);
    UPDATE pgmatch._build b SET weights = m.weights FROM pgmatch._model m
    WHERE (b.matcher, b.number, m.matcher, m.version) = (matcher_id, run.build, matcher_id, run.model);
    UPDATE pgmatch._matcher SET build = run.build, model = run.model WHERE id = matcher_id;
END $$;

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
