-- Finding and ranking the records that share blocks with one record.

CREATE OR REPLACE FUNCTION pgmatch._text_of(p pgmatch._plan, norm text[]) RETURNS text
LANGUAGE sql STABLE
RETURN left(concat_ws(' ', norm[p.text_fields[1]], norm[p.text_fields[2]], norm[p.text_fields[3]], norm[p.text_fields[4]],
                      norm[p.text_fields[5]], norm[p.text_fields[6]], norm[p.text_fields[7]], norm[p.text_fields[8]]), 100);

-- The entries on both sides of a place in a block. Work is bounded however large the block is.
CREATE OR REPLACE FUNCTION pgmatch._window(at_key bigint, at_sketch bigint, at_record bigint, ahead integer, behind integer)
RETURNS TABLE (record bigint, sketch bigint)
LANGUAGE sql STABLE AS $$
    (SELECT k.record, k.sketch FROM keys k
     WHERE (k.key, k.sketch, k.record) > (at_key, at_sketch, at_record) AND k.key <= at_key | 0xFFFFFFFF
     ORDER BY k.key, k.sketch, k.record LIMIT ahead)
    UNION ALL
    (SELECT k.record, k.sketch FROM keys k
     WHERE (k.key, k.sketch, k.record) < (at_key, at_sketch, at_record) AND k.key >= at_key & ~0xFFFFFFFF
     ORDER BY k.key DESC, k.sketch DESC, k.record DESC LIMIT behind)
$$;

-- Records of one source that share blocks with this one, by the rarity of those blocks and the agreement of sketches.
-- Of identical records only two are kept.
CREATE OR REPLACE FUNCTION pgmatch._contenders(p pgmatch._plan, id bigint, norm text[], block bigint, target smallint,
                                               everyone boolean)
RETURNS TABLE (other bigint, weight real)
LANGUAGE sql STABLE AS $$
    SELECT c.record, c.weight::real
    FROM (SELECT sketch, pgmatch._filled_slots(sketch) AS filled FROM pgmatch._sketch(p, norm) OFFSET 0) own,
    LATERAL (
        SELECT record, weight, row_number() OVER (PARTITION BY sketch ORDER BY weight DESC, record) AS copy
        FROM (
            SELECT w.record, w.sketch, sum(k.weight) + min(w.shared) AS weight
            FROM (SELECT pgmatch._key_in(key, target) AS key, weight,
                         least(need, bit_count(own.filled::bit(64)) / 2) AS need
                  FROM pgmatch._keys_of(p, norm, block) OFFSET 0) k,
            LATERAL (
                SELECT *, bit_count((own.filled & ~pgmatch._filled_slots(sketch # own.sketch))::bit(64)) AS shared
                FROM pgmatch._window(k.key, own.sketch, id, p.reach, CASE WHEN everyone THEN 0 ELSE p.reach END)
            ) w
            WHERE w.shared >= k.need
            GROUP BY w.sketch, w.record
        ) summed
    ) c
    WHERE c.copy <= 2
    ORDER BY c.weight DESC, c.record
    LIMIT greatest(p.depth, p.k)
$$;

-- Hashes can collide, so the source and the block are checked on the record itself.
CREATE OR REPLACE FUNCTION pgmatch._ranked(p pgmatch._plan, id bigint, norm text[], block bigint, target smallint,
                                           everyone boolean)
RETURNS TABLE (other bigint, weight real)
LANGUAGE sql STABLE AS $$
    SELECT * FROM (
        SELECT c.other, (c.weight / max(c.weight) OVER () + (
            SELECT CASE WHEN p.depth = 0 THEN 0
                        ELSE 2 * @extschema:pg_trgm@.similarity(pgmatch._text_of(p, _ranked.norm), pgmatch._text_of(p, r.norm)) END
            FROM records r WHERE r.id = c.other AND r.block = _ranked.block AND r.source = target))::real AS weight
        FROM pgmatch._contenders(p, id, norm, block, target, everyone) c
        OFFSET 0
    ) checked
    WHERE weight IS NOT NULL
    ORDER BY weight DESC, other
    LIMIT p.k
$$;

CREATE OR REPLACE FUNCTION pgmatch._candidates(ids bigint[], targets smallint[], everyone boolean DEFAULT false)
RETURNS TABLE (record bigint, other bigint, channel smallint)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_memoize = off SET jit = off AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
    target smallint;
BEGIN
    FOREACH target IN ARRAY targets LOOP
        RETURN QUERY
        SELECT r.id, n.other, 1::smallint
        FROM pgmatch._records_among(ids) r,
             pgmatch._ranked(p, r.id, r.norm, r.block, target, everyone AND p.depth = 0 AND r.source = target) n;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._neighbours(norm text[], block bigint, targets smallint[], k integer, partial boolean)
RETURNS TABLE (other bigint, weight real)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_memoize = off SET jit = off AS $$
DECLARE
    p pgmatch._plan := pgmatch._current_plan();
BEGIN
    p.k := k;
    IF partial THEN
        p.reach := greatest(k, CASE WHEN p.width = 0 THEN 150 ELSE 30 END);
        p.depth := 2 * k;
    END IF;
    RETURN QUERY
    SELECT n.* FROM unnest(targets) target, pgmatch._ranked(p, 0, norm, block, target, false) n
    ORDER BY n.weight DESC, n.other
    LIMIT k;
END
$$;
