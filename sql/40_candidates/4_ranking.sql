-- Finding and ranking the records that share blocks. Stored and new records go through the same query.

CREATE OR REPLACE FUNCTION pgmatch._likeness(p pgmatch._plan, one text[], other text[]) RETURNS real
LANGUAGE plpgsql STABLE AS $$
DECLARE
    field integer;
    mine text := '';
    theirs text := '';
BEGIN
    -- Only the fields that the first record has count, so that a partial record is not held against a full one.
    FOREACH field IN ARRAY p.text_fields LOOP
        CONTINUE WHEN one[field] IS NULL;
        mine := mine || ' ' || left(one[field], 80);
        theirs := concat(theirs, ' ', left(other[field], 80));
        EXIT WHEN length(mine) > 80;
    END LOOP;
    RETURN pgmatch._trigram_similarity(pgmatch._for_trigrams(mine), pgmatch._for_trigrams(theirs));
END
$$;

-- The entries on both sides of a place in a block. Work is bounded however large the block is.
CREATE OR REPLACE FUNCTION pgmatch._window(at_key bigint, at_sketch bigint, at_record bigint,
                                           ahead bigint, behind bigint)
RETURNS TABLE (key bigint, record bigint, sketch bigint)
LANGUAGE sql STABLE AS $$
    (SELECT k.key, k.record, k.sketch FROM keys k
     WHERE (k.key, k.sketch, k.record) > (at_key, at_sketch, at_record) AND k.key <= at_key | 0xFFFFFFFF
     ORDER BY k.key, k.sketch, k.record LIMIT ahead)
    UNION ALL
    (SELECT k.key, k.record, k.sketch FROM keys k
     WHERE (k.key, k.sketch, k.record) < (at_key, at_sketch, at_record) AND k.key >= at_key & ~0xFFFFFFFF
     ORDER BY k.key DESC, k.sketch DESC, k.record DESC LIMIT behind)
$$;

-- The records that want neighbours: stored ones, and one that is not stored, which takes the id 0.
CREATE OR REPLACE FUNCTION pgmatch._subjects(ids bigint[], new_norm text[], new_block bigint)
RETURNS TABLE (id bigint, block bigint, source smallint, norm text[])
LANGUAGE sql STABLE AS $$
    SELECT * FROM pgmatch._records_among(ids)
    UNION ALL
    SELECT 0, new_block, NULL, new_norm WHERE new_norm IS NOT NULL
$$;

-- Each entry of the target source that stands near one of a subject's keys. Probing in key order reads each page of
-- the index once. `everyone` promises that the whole first load is asked, so a token seen once leads nowhere, and where
-- keys are not added up a pair need only be found from its earlier side.
CREATE OR REPLACE FUNCTION pgmatch._hits(p pgmatch._plan, ids bigint[], new_norm text[], new_block bigint,
                                         target smallint, everyone boolean)
RETURNS TABLE (record bigint, other bigint, sketch bigint, weight float8, shared bigint)
LANGUAGE sql STABLE AS $$
    SELECT probe.id, w.record, w.sketch, probe.weight, w.shared
    FROM (
        SELECT pgmatch._key_in(k.key, target) AS key, s.id, s.sketch, s.filled, s.swapped, k.weight, k.spelt,
               least(k.need, s.half) AS need,
               CASE WHEN k.seen > 4 * p.reach THEN p.reach / 2 ELSE p.reach END AS reach,
               everyone AND p.width = 0 AND s.source = target AS one_way
        FROM (SELECT s.*, own.sketch, pgmatch._filled_slots(own.sketch) AS filled,
                     pgmatch._swap_names(own.sketch, p.crossed) AS swapped,
                     bit_count(pgmatch._filled_slots(own.sketch)::bit(64))::integer / 2 AS half
              FROM pgmatch._subjects(ids, new_norm, new_block) s, pgmatch._sketch(p, s.norm) own OFFSET 0) s,
             pgmatch._keys_of(p, s.norm, s.block) k
        WHERE NOT (everyone AND p.stride = 1 AND k.seen = 1) OR k.seen IS NULL
        ORDER BY 1
        OFFSET 0
    ) probe,
    LATERAL (
        -- Names that agree only crosswise lose a slot, as there are two ways to agree by chance.
        SELECT *, greatest(pgmatch._shared_slots(probe.sketch, probe.filled, sketch),
                           CASE WHEN probe.need > 0
                                THEN pgmatch._shared_slots(probe.swapped, probe.filled, sketch) - 1 END)
                  -- Five letters in common count as a slot, for a name that is cut short.
                  + (probe.spelt AND key # probe.key < 0x10000)::integer AS shared
        FROM pgmatch._window(probe.key, probe.sketch, probe.id,
                             probe.reach, CASE WHEN probe.one_way THEN 0 ELSE probe.reach END)
    ) w
    -- A slot that agrees counts for 3 and one that differs for -2.
    WHERE probe.need = 0 OR 5 * w.shared > greatest(
        5 * probe.need - 1, p.margin + 2 * bit_count((probe.filled & pgmatch._filled_slots(w.sketch))::bit(64)))
$$;

-- The best by rarity of shared keys and agreement of sketches. Identical records have one sketch, so they take one
-- rank, and only the first and last of them go on. DISTINCT counts each key once, as no two have the same weight.
CREATE OR REPLACE FUNCTION pgmatch._contenders(p pgmatch._plan, ids bigint[], new_norm text[], new_block bigint,
                                               target smallint, everyone boolean)
RETURNS TABLE (record bigint, other bigint, weight float8)
LANGUAGE sql STABLE AS $$
    SELECT record, generate_series(first, last, greatest(last - first, 1)), weight / best
    FROM (
        SELECT *, row_number() OVER w AS rank, first_value(weight) OVER w AS best
        FROM (SELECT record, min(other) AS first, max(other) AS last, sum(DISTINCT weight) + max(shared) AS weight
              FROM pgmatch._hits(p, ids, new_norm, new_block, target, everyone)
              GROUP BY record, sketch) summed
        WINDOW w AS (PARTITION BY record ORDER BY weight DESC, first ROWS UNBOUNDED PRECEDING)
    ) ranked
    WHERE rank <= greatest(p.depth, p.k)
$$;

-- Hashes can collide, so the source and the block are checked on the record itself.
CREATE OR REPLACE FUNCTION pgmatch._ranked(p pgmatch._plan, ids bigint[], new_norm text[], new_block bigint,
                                           target smallint, everyone boolean)
RETURNS TABLE (record bigint, other bigint, weight real)
LANGUAGE sql STABLE AS $$
    SELECT record, other, weight::real
    FROM (
        SELECT *, row_number() OVER (PARTITION BY record ORDER BY weight DESC, other) AS rank
        FROM (
            SELECT c.record, c.other,
                   c.weight + CASE WHEN everyone AND p.sole_source = target AND p.depth = 0 THEN 0 ELSE (
                SELECT CASE WHEN p.depth = 0 THEN 0 ELSE 2 * pgmatch._likeness(p, s.norm, r.norm) END
                FROM (SELECT block, norm FROM records WHERE id = c.record AND new_norm IS NULL
                      UNION ALL SELECT new_block, new_norm LIMIT 1) s
                JOIN records r ON r.id = c.other AND r.block = s.block AND r.source = target) END AS weight
            FROM pgmatch._contenders(p, ids, new_norm, new_block, target, everyone) c
            OFFSET 0
        ) checked
        WHERE weight IS NOT NULL
    ) ranked
    WHERE rank <= p.k
$$;

-- Slices keep each sort in memory.
CREATE OR REPLACE FUNCTION pgmatch._by_keys(p pgmatch._plan, ids bigint[], target smallint, everyone boolean)
RETURNS TABLE (record bigint, other bigint)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_memoize = off
SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    step constant integer := CASE WHEN p.width = 0 THEN 65536 ELSE 20000 / p.width END;
BEGIN
    FOR start IN 1 .. coalesce(cardinality(ids), 0) BY step LOOP
        RETURN QUERY
        SELECT n.record, n.other FROM pgmatch._ranked(p, ids[start:start + step - 1], NULL, NULL, target, everyone) n;
    END LOOP;
END
$$;

-- The best k for a record that is not stored. `partial` says that it is incomplete and may be misspelt.
CREATE OR REPLACE FUNCTION pgmatch._neighbours(norm text[], block bigint, targets smallint[], k integer,
                                               partial boolean)
RETURNS TABLE (other bigint, weight real)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_memoize = off SET jit = off AS $$
DECLARE
    p pgmatch._plan := pgmatch._current_plan();
BEGIN
    p.k := k;
    IF partial THEN
        p.margin := -100;
        -- The less there is to go on, the fewer the keys, and the further each is followed.
        p.reach := greatest(p.reach, k, CASE WHEN p.width = 0 THEN 1200 ELSE 400 END
                                        / greatest(length(array_to_string(norm, '')), 8));
        p.depth := k + k / 2;
    END IF;
    RETURN QUERY
    SELECT n.other, n.weight FROM unnest(targets) target, pgmatch._ranked(p, NULL, norm, block, target, false) n
    ORDER BY n.weight DESC, n.other
    LIMIT k;
END
$$;
