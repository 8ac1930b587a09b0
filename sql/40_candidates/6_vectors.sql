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
    IF size > pgmatch._limit('dimensions') THEN
        PERFORM pgmatch._fail('program_limit_exceeded',
            format('the embedding model gives %s dimensions, and pgvector indexes at most %s', size,
                pgmatch._limit('dimensions')),
            'Choose a smaller model with the option "embedding_model".');
    END IF;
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

-- The column of vectors as a graph indexes it. Its own type has no size, since it is made before that is known.
CREATE OR REPLACE FUNCTION pgmatch._sized_embedding() RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('embedding::%s.halfvec(%s)', pgmatch._vector_schema(), pgmatch._dimensions(embedding)) FROM vectors LIMIT 1
$$;

CREATE OR REPLACE FUNCTION pgmatch._graph_name(source smallint, block bigint) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT 'vectors_near_' || source::text || '_' || to_hex(block) $$;

-- Each large block of each source has a graph of its own, because HNSW filters only after it has searched.
CREATE OR REPLACE FUNCTION pgmatch._finish_vectors() RETURNS void
LANGUAGE plpgsql SET maintenance_work_mem = '512MB' AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY ARRAY(
        SELECT format('CREATE INDEX IF NOT EXISTS %I ON vectors USING hnsw ((%s) %s.halfvec_cosine_ops) '
                      'WHERE source = %s AND block = %s', pgmatch._graph_name(source, block), pgmatch._sized_embedding(),
                      pgmatch._vector_schema(), source, block)
        FROM vectors GROUP BY source, block HAVING count(*) > pgmatch._exact_limit())
    LOOP
        EXECUTE statement;
    END LOOP;
    ANALYZE vectors;
END
$$;

-- Identical records are at one distance, so DISTINCT keeps them from filling the top k.
CREATE OR REPLACE FUNCTION pgmatch._by_vectors(p pgmatch._plan, ids bigint[], target smallint)
RETURNS TABLE (record bigint, other bigint)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
DECLARE
    breadth constant integer := least(greatest(4 * p.k, 40), 1000);
    usual constant text := current_setting('hnsw.ef_search', true);
    nearest_of constant text := $sql$
        SELECT own.record, nearest.record FROM vectors own, LATERAL (
            SELECT DISTINCT ON (near.distance) near.record FROM (%s) near
            WHERE near.record <> own.record ORDER BY near.distance, near.record LIMIT $2) nearest
        WHERE own.record = ANY ($1) $sql$;
    part record;
BEGIN
    -- A SET clause for this is refused to a non-superuser until pgvector's library is loaded.
    PERFORM set_config('hnsw.ef_search', breadth::text, true);
    -- The blocks with no graph are searched together.
    FOR part IN
        SELECT b.graphed AS block, array_agg(member) AS members FROM (
            SELECT CASE WHEN to_regclass(pgmatch._graph_name(target, v.block)) IS NOT NULL THEN v.block END AS graphed,
                   array_agg(v.record) AS members
            FROM vectors v WHERE v.record = ANY (ids) GROUP BY v.block) b, unnest(b.members) member
        GROUP BY 1
    LOOP
        RETURN QUERY EXECUTE format(nearest_of, CASE WHEN part.block IS NULL
            THEN format('SELECT record, pgmatch._cosine_distance(embedding, own.embedding) AS distance FROM vectors
                         WHERE source = %s AND block = own.block OFFSET 0', target)
            ELSE format('SELECT record, pgmatch._cosine_distance(%s, own.embedding) AS distance FROM vectors
                         WHERE source = %s AND block = %s ORDER BY 2 LIMIT %s',
                        pgmatch._sized_embedding(), target, part.block, breadth) END)
        USING part.members, p.k;
    END LOOP;
    PERFORM set_config('hnsw.ef_search', nullif(usual, ''), true);
END
$$;
