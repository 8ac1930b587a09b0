-- What the worker reads and writes while it trains a model.

-- Training reads every label after this, so requests that are visible now are met, unless a labelled row is pending.
CREATE OR REPLACE FUNCTION pgmatch._work_begin_training(matcher_id integer, build integer) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    DELETE FROM pgmatch._request WHERE matcher = matcher_id AND action = 'retrain' AND NOT EXISTS (
        SELECT FROM decisions d, LATERAL (VALUES (left_source, left_key), (right_source, right_key)) e(source, key)
        WHERE d.origin = 'label' AND (source, key) IN (
            SELECT source, key FROM queue q WHERE NOT EXISTS (SELECT FROM covered WHERE entry = q.id)
            UNION ALL SELECT source, key FROM absorbed));
END $$;

-- Sends the run back to find candidates, for every source but a `silent` one. Training does so if the stored edges will
-- not do for the new model, or if it found duplicates in the source that was silent.
CREATE OR REPLACE FUNCTION pgmatch._work_seek_candidates(matcher_id integer, build integer, silent smallint)
RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    PERFORM pgmatch._add_matching(matcher_id, silent);
    PERFORM pgmatch._empty('parcels');  -- only now, since that waits for the tasks that are adding to them
END $$;

-- A random choice of the build's records, the same each time, in random order.
CREATE OR REPLACE FUNCTION pgmatch._sample(most bigint, but_source smallint) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM pgmatch._matched_ids(but_source) id ORDER BY hashint8extended(id, 1), id LIMIT most);
END $$;

-- The same in order of id.
CREATE OR REPLACE FUNCTION pgmatch._work_sample(matcher_id integer, build integer, most bigint) RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN ARRAY(SELECT unnest(pgmatch._sample(most, NULL)) ORDER BY 1);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_training_sample(matcher_id integer, build integer) RETURNS bigint[]
LANGUAGE sql @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'admin');
    SELECT sample FROM pgmatch._run WHERE matcher = matcher_id
$$;

-- How many records each source has, for the numbers from 0 up.
CREATE OR REPLACE FUNCTION pgmatch._work_source_sizes(matcher_id integer, build integer) RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN ARRAY(
        SELECT coalesce(size, 0)
        FROM generate_series(0, (SELECT max(number) FROM pgmatch._source WHERE matcher = matcher_id)) number
        LEFT JOIN (SELECT source, count(*) AS size FROM records
                   WHERE NOT EXISTS (SELECT FROM aliases WHERE record = id AND main <> record) GROUP BY source) r
            ON source = number
        ORDER BY number);
END $$;

-- Drops all but the newest models, and any that is in use or asked for. Those of another format stay as a record.
CREATE OR REPLACE FUNCTION pgmatch._prune_models(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    -- Locked first, so that the next statement sees the request of any use_model that had hold of one.
    old constant integer[] := ARRAY(
        SELECT version FROM pgmatch._model
        WHERE matcher = matcher_id AND format = pgmatch._model_format()
          AND version <= (SELECT max(version) FROM pgmatch._model WHERE matcher = matcher_id) - pgmatch._limit('models')
        FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM pgmatch._model WHERE matcher = matcher_id AND version IN (
        SELECT unnest(old)
        EXCEPT SELECT model FROM pgmatch._matcher WHERE id = matcher_id
        EXCEPT SELECT model FROM pgmatch._request WHERE matcher = matcher_id);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_put_model(
    matcher_id integer, threshold float8, weights real[], summary jsonb, settings json, booster bytea, counts bytea
) RETURNS void
LANGUAGE sql @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'admin');
    WITH stored AS (
        INSERT INTO pgmatch._model (matcher, version, format, fields, kinds, threshold, weights, summary, settings,
            booster, counts)
        SELECT matcher_id, (SELECT coalesce(max(version), 0) + 1 FROM pgmatch._model WHERE matcher = matcher_id),
               pgmatch._model_format(), b.fields, b.kinds, threshold, _work_put_model.weights, summary, settings,
                   booster, counts
        FROM pgmatch._run r JOIN pgmatch._build b ON (b.matcher, b.number) = (r.matcher, r.build)
        WHERE r.matcher = matcher_id RETURNING version)
    UPDATE pgmatch._run SET model = stored.version FROM stored WHERE matcher = matcher_id;
    SELECT pgmatch._prune_models(matcher_id);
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
