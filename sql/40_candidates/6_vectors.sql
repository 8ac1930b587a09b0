-- Nearest neighbours among vectors that Python works out.

-- 'vectors' or 'semantic' if the build uses that channel, 'trial' if a sample should decide, else NULL.
-- Keys see nearly all of a small table, and HNSW costs too much for a large one to get it unasked.
CREATE OR REPLACE FUNCTION pgmatch._vector_channel() RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN 'semantic' = ANY (channels) THEN 'semantic'
                WHEN 'vectors' = ANY (channels) THEN 'vectors'
                WHEN NOT chosen AND vector_gain IS NULL AND width > 3 AND records BETWEEN 2000 AND 50000
                THEN 'trial' END
    FROM plan
$$;

-- Takes pairs that vectors put clearly together, and turns the channel on if keys miss more than one in twenty.
CREATE OR REPLACE FUNCTION pgmatch._judge_vectors(lefts bigint[], rights bigint[]) RETURNS boolean
LANGUAGE sql AS $$
    WITH close AS (
        SELECT a.id AS one, b.id AS other, a.source AS one_source, b.source AS other_source
        FROM unnest(lefts, rights) pair(l, r)
        JOIN records a ON a.id = pair.l JOIN records b ON b.id = pair.r AND b.block = a.block
    ), missed_once AS (
        SELECT * FROM close WHERE (one, other) NOT IN (
            SELECT c.* FROM (SELECT other_source, array_agg(DISTINCT one) AS ids FROM close GROUP BY 1) s,
                            pgmatch._by_keys(pgmatch._current_plan(), s.ids, s.other_source, false) c)
    ), missed AS (
        SELECT count(*) AS pairs FROM missed_once WHERE (other, one) NOT IN (
            SELECT c.* FROM (SELECT one_source, array_agg(DISTINCT other) AS ids FROM missed_once GROUP BY 1) s,
                            pgmatch._by_keys(pgmatch._current_plan(), s.ids, s.one_source, false) c)
    ), judged AS (
        SELECT pairs / greatest((SELECT count(*) FROM close), 100)::real AS gain FROM missed
    )
    UPDATE plan SET vector_gain = gain,
                    channels = CASE WHEN gain > 0.05 THEN array_remove(channels, 'vectors') || '{vectors}'
                                    ELSE channels END
    FROM judged
    RETURNING gain > 0.05
$$;

-- `flat` holds one vector after another, in the order of `ids`. A zero vector has no direction, so it is not stored.
CREATE OR REPLACE FUNCTION pgmatch._put_vectors(ids bigint[], flat real[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    size constant integer := cardinality(flat) / nullif(cardinality(ids), 0);
BEGIN
    DELETE FROM vectors WHERE record = ANY (ids);
    INSERT INTO vectors (record, block, source, embedding)
    SELECT r.id, r.block, r.source, pgmatch._as_halfvec(v.numbers)
    FROM unnest(ids) WITH ORDINALITY given(id, n),
    LATERAL (SELECT * FROM records WHERE id = given.id OFFSET 0) r,
    LATERAL (SELECT flat[(given.n - 1) * size + 1:given.n * size]) v(numbers)
    WHERE 0 <> ANY (v.numbers);
END
$$;

-- Up to this many vectors are compared one by one, which is as quick as HNSW and gives the same answer every time.
CREATE OR REPLACE FUNCTION pgmatch._exact_limit() RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN 4000;

-- Each source has its own index, because HNSW filters only after it has searched.
CREATE OR REPLACE FUNCTION pgmatch._finish_vectors() RETURNS void
LANGUAGE plpgsql SET maintenance_work_mem = '512MB' AS $$
DECLARE
    crowded constant smallint[] := ARRAY(
        SELECT DISTINCT source FROM vectors GROUP BY source, block HAVING count(*) > pgmatch._exact_limit());
    number smallint;
BEGIN
    IF crowded <> '{}' THEN
        EXECUTE format('ALTER TABLE vectors ALTER embedding TYPE @extschema:vector@.halfvec(%s)',
                       (SELECT @extschema:vector@.vector_dims(embedding) FROM vectors LIMIT 1));
    END IF;
    FOREACH number IN ARRAY crowded LOOP
        EXECUTE format('CREATE INDEX IF NOT EXISTS vectors_near_%1$s ON vectors '
                       'USING hnsw (embedding @extschema:vector@.halfvec_cosine_ops) WHERE source = %1$s', number);
    END LOOP;
    ANALYZE vectors;
END
$$;

-- Identical records are at one distance, so DISTINCT keeps them from filling the top k.
CREATE OR REPLACE FUNCTION pgmatch._by_vectors(p pgmatch._plan, ids bigint[], target smallint)
RETURNS TABLE (record bigint, other bigint)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    breadth constant integer := least(greatest(4 * p.k, 40), 1000);
    usual constant text := current_setting('hnsw.ef_search', true);
BEGIN
    -- A SET clause for this is refused to a non-superuser until pgvector's library is loaded.
    PERFORM set_config('hnsw.ef_search', breadth::text, true);
    RETURN QUERY
    WITH blocks AS MATERIALIZED (
        SELECT b.block, b.members, EXISTS (SELECT FROM vectors v WHERE v.source = target AND v.block = b.block
                                           OFFSET pgmatch._exact_limit()) AS crowded
        FROM (SELECT v.block, array_agg(v.record) AS members FROM vectors v WHERE v.record = ANY (ids) GROUP BY 1) b
    )
    SELECT own.record, nearest.record
    FROM blocks,
    LATERAL (SELECT * FROM vectors v WHERE v.record = ANY (blocks.members) OFFSET 0) own,
    LATERAL (
        SELECT DISTINCT ON (near.distance) near.record
        FROM (SELECT v.record, v.embedding OPERATOR(@extschema:vector@.<=>) own.embedding AS distance FROM vectors v
              WHERE NOT blocks.crowded AND v.source = target AND v.block = own.block
              UNION ALL
              SELECT h.record, h.distance FROM (
                  SELECT v.record, v.block, v.embedding OPERATOR(@extschema:vector@.<=>) own.embedding AS distance
                  FROM vectors v WHERE blocks.crowded AND v.source = target ORDER BY 3 LIMIT breadth) h
              WHERE h.block = own.block
              OFFSET 0) near
        WHERE near.record <> own.record
        ORDER BY near.distance, near.record
        LIMIT p.k
    ) nearest;
    PERFORM set_config('hnsw.ef_search', nullif(usual, ''), true);
END
$$;
