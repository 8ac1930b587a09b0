-- Storing edges and entities. A result is stored in one transaction, so readers see the old one or the new one.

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
    matcher_id integer, cleared boolean, lefts bigint[], rights bigint[], scores real[], accepts boolean[], extras boolean[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    IF cleared THEN
        INSERT INTO edges (left_record, right_record, score, accepted, extra)
        SELECT unnest(lefts), unnest(rights), unnest(scores), unnest(accepts), unnest(extras);
    ELSE
        INSERT INTO edges AS e (left_record, right_record, score, accepted, extra)
        SELECT unnest(lefts), unnest(rights), unnest(scores), unnest(accepts), unnest(extras)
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
    FROM unnest(lefts, rights, reasons, rivals) r(one, other, reason, rival)
    WHERE (left_record, right_record) = (r.one, r.other);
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

CREATE OR REPLACE FUNCTION pgmatch._work_drop_golden(matcher_id integer, entities bigint[]) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    DELETE FROM golden WHERE entity = ANY (entities);
END $$;

-- Gives each entity of a run's result its golden record. A large first load has no earlier ones to replace at a
-- stroke, so it leaves them to a further run, whose tasks workers can share. A temporary matcher has none.
CREATE OR REPLACE FUNCTION pgmatch._complete_golden(ended pgmatch._run) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    matcher_row constant pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = ended.matcher);
BEGIN
    IF matcher_row.options @> '{"temporary": true}' THEN
        RETURN;
    END IF;
    PERFORM pgmatch._drop_outdated_golden(ended.matcher, ended.build);
    IF matcher_row.model IS NULL AND (pgmatch._build_numbered(ended.matcher, ended.build)).records
                                     > coalesce((matcher_row.options -> 'range_size')::integer, 10000) THEN
        INSERT INTO pgmatch._run (matcher, action, build, model)
        VALUES (ended.matcher, 'golden', ended.build, ended.model);
        PERFORM pgmatch._add_tasks(ended.matcher, pgmatch._steps_of('golden'),
                                   ARRAY(SELECT entity FROM members WHERE root ORDER BY entity));
    ELSE
        PERFORM pgmatch._add_missing_golden(ended.matcher, ended.build);
    END IF;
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
    PERFORM pgmatch._complete_golden(run);
    UPDATE pgmatch._build b SET weights = m.weights FROM pgmatch._model m
    WHERE (b.matcher, b.number, m.matcher, m.version) = (matcher_id, run.build, matcher_id, run.model);
    UPDATE pgmatch._matcher SET build = run.build, model = run.model WHERE id = matcher_id;
END $$;
