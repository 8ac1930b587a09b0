-- Filling and emptying the tables that candidates are read from.

-- Joining an empty array unpacks the stored one once, which every subscript would otherwise do again.
-- The subquery keeps the planner from weighing each id.
CREATE OR REPLACE FUNCTION pgmatch._records_among(ids bigint[])
RETURNS TABLE (id bigint, block bigint, source smallint, norm text[])
LANGUAGE sql STABLE AS $$
    SELECT r.id, r.block, r.source, r.norm || '{}' FROM records r
    WHERE r.id = ANY ((SELECT ids)::bigint[]) AND ids IS NOT NULL OFFSET 0
$$;

CREATE OR REPLACE FUNCTION pgmatch._readings_among(ids bigint[])
RETURNS TABLE (id bigint, block bigint, source smallint, norm text[], fresh text[])
LANGUAGE sql STABLE AS $$
    SELECT r.id, r.block, r.source, v.*
    FROM (SELECT *, pgmatch._is_plain(norm) AS plain FROM pgmatch._records_among(ids) OFFSET 0) r,
         pgmatch._readings(r.norm, r.plain) v
    OFFSET 0
$$;

-- Ranges only append, so they never wait for each other.
CREATE OR REPLACE FUNCTION pgmatch._count_tokens(ids bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET enable_seqscan = off
SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
BEGIN
    INSERT INTO tokens (token, records)
    SELECT t.token, count(*) * p.stride
    FROM pgmatch._readings_among(ids) r, pgmatch._tokens_of(p, r.fresh) t
    WHERE p.width > 0 AND hashint8(r.id) % p.stride = 0
    GROUP BY t.token;
END
$$;

-- A token that was seen once is not stored: whatever is absent counts as rare.
CREATE OR REPLACE FUNCTION pgmatch._freeze_tokens() RETURNS void
LANGUAGE plpgsql SET work_mem = '64MB' AS $$
DECLARE
    hashes bigint[];
    counts integer[];
BEGIN
    SELECT array_agg(token), array_agg(total) INTO hashes, counts
    FROM (SELECT token, sum(records) AS total FROM tokens GROUP BY 1 HAVING sum(records) > (SELECT stride FROM plan)
          ORDER BY 1) t;
    PERFORM pgmatch._empty('tokens');
    INSERT INTO tokens SELECT * FROM unnest(hashes, counts);
    CREATE UNIQUE INDEX IF NOT EXISTS tokens_token ON tokens (token);
    ANALYZE tokens, plan;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._entries(p pgmatch._plan, ids bigint[])
RETURNS TABLE (key bigint, sketch bigint, record bigint)
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._key_in(k.key, r.source), r.sketch, r.id
    FROM (SELECT r.*, s.sketch FROM pgmatch._readings_among(ids) r, pgmatch._sketch(p, r.norm, r.id) s OFFSET 0) r,
         pgmatch._reading_keys(p, r.norm, r.fresh, r.block) k
$$;

CREATE OR REPLACE FUNCTION pgmatch._index_records(ids bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET jit = off SET enable_memoize = off AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
BEGIN
    INSERT INTO keys (key, sketch, record) SELECT * FROM pgmatch._entries(p, ids);
    IF 'sorted' = ANY (p.channels) THEN
        INSERT INTO names (record, block, source, name) SELECT * FROM pgmatch._names_of(p, ids);
    END IF;
    IF p.channels && '{words, ngrams}' THEN
        INSERT INTO terms (record, words, ngrams)
        SELECT r.id, t.* FROM pgmatch._records_among(ids) r, pgmatch._terms_of(p, r.norm) t;
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._finish_index() RETURNS void
LANGUAGE plpgsql SET maintenance_work_mem = '512MB' SET default_statistics_target = 10 AS $$
BEGIN
    CREATE INDEX IF NOT EXISTS keys_in_order ON keys (key, sketch, record);
    CREATE INDEX IF NOT EXISTS names_in_order ON names (source, block, name, record);
    CREATE INDEX IF NOT EXISTS vectors_by_block ON vectors (source, block);
    ANALYZE keys, names, terms;
END
$$;

-- Keys are worked out again, so the rows of `records` must still be as they were indexed.
CREATE OR REPLACE FUNCTION pgmatch._unindex_records(ids bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET jit = off SET enable_memoize = off AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
BEGIN
    DELETE FROM keys WHERE ctid = ANY (ARRAY(
        SELECT k.ctid
        FROM pgmatch._entries(p, ids) e,
             LATERAL (SELECT ctid FROM keys WHERE key = e.key AND sketch = e.sketch AND record = e.record OFFSET 0) k));
    IF 'sorted' = ANY (p.channels) THEN
        DELETE FROM names WHERE ctid = ANY (ARRAY(
            SELECT n.ctid
            FROM pgmatch._names_of(p, ids) o,
                 LATERAL (SELECT ctid FROM names
                          WHERE source = o.source AND block = o.block AND name = o.name COLLATE "C"
                            AND record = o.record OFFSET 0) n));
    END IF;
    DELETE FROM terms WHERE record = ANY (ids);
    DELETE FROM vectors WHERE record = ANY (ids);
END
$$;
