-- Finding and ranking the records that share blocks. Stored and new records go through the same query.
-- pgmatch/worker/scan.py takes the same steps for a whole build at once, so a change here needs one there.

CREATE OR REPLACE FUNCTION pgmatch._likeness(p pgmatch._plan, one text[], other text[]) RETURNS real
LANGUAGE plpgsql STABLE AS $$
DECLARE
    field integer;
    mine text := '';
    theirs text := '';
BEGIN
    IF NOT pgmatch._is_plain(one || other) THEN
        RETURN (SELECT max(pgmatch._likeness(p, a.norm, b.norm))
                FROM (SELECT norm FROM pgmatch._split_readings(one) LIMIT 8) a, pgmatch._split_readings(other) b);
    END IF;
    -- Only the fields that the first record has count, so that a partial record is not held against a full one.
    FOREACH field IN ARRAY p.text_fields LOOP
        CONTINUE WHEN one[field] IS NULL;
        mine := mine || ' ' || left(one[field], 80);
        theirs := concat(theirs, ' ', left(other[field], 80));
        EXIT WHEN length(mine) > 80;
    END LOOP;
    IF p.sound_fields <> '{}' THEN
        mine := mine || pgmatch._skeleton(mine);
        theirs := theirs || pgmatch._skeleton(theirs);
    END IF;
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

-- The readings of the records that want neighbours: stored ones, and one that is not stored, with the id 0.
-- `ids` is NULL if the whole query is about that one, and empty if it comes here for each of many.
CREATE OR REPLACE FUNCTION pgmatch._subjects(ids bigint[], new_norm text[], new_block bigint)
RETURNS TABLE (id bigint, block bigint, source smallint, norm text[], fresh text[])
LANGUAGE sql STABLE AS $$
    SELECT s.id, s.block, s.source, r.*
    FROM (SELECT * FROM pgmatch._records_among(ids)
          UNION ALL
          SELECT 0, new_block, NULL, new_norm WHERE new_norm IS NOT NULL
          OFFSET 0) s, pgmatch._readings(s.norm) r
    OFFSET 0
$$;

-- How many entries a probe reads on each side. `seen` is NULL for a field key. `everyone` promises that the whole
-- first load is asked, and then a token seen once leads nowhere.
CREATE OR REPLACE FUNCTION pgmatch._reach(p pgmatch._plan, seen integer, everyone boolean) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN everyone AND p.stride = 1 AND seen = 1 THEN 0
                WHEN seen > 4 * p.reach THEN p.reach / 2  -- a common token is worth less reading
                ELSE p.reach END
$$;

-- No key asks a neighbour to share more slots than this.
CREATE OR REPLACE FUNCTION pgmatch._half_of_slots(sketch bigint) RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN pgmatch._count_slots(pgmatch._filled_slots(sketch))::integer / 2;

-- The places in the index at which the subjects look, one for each of their keys. If `everyone` is asked, then in a
-- plan without token keys a pair need only be found from its earlier side.
CREATE OR REPLACE FUNCTION pgmatch._probes(p pgmatch._plan, ids bigint[], new_norm text[], new_block bigint,
                                           target smallint, everyone boolean)
RETURNS TABLE (key bigint, id bigint, sketch bigint, filled bigint, swapped bigint, weight float8, by_letters boolean,
               min_shared integer, reach integer, one_way boolean)
LANGUAGE sql STABLE AS $$
    WITH sketched AS (
        SELECT s.*, own.sketch, pgmatch._filled_slots(own.sketch) AS filled,
               pgmatch._swap_names(own.sketch, p.crossed) AS swapped,
               pgmatch._half_of_slots(own.sketch) AS half_of_slots
        FROM pgmatch._subjects(ids, new_norm, new_block) s, pgmatch._sketch(p, s.norm, s.id) own
        OFFSET 0
    )
    SELECT pgmatch._key_in(k.key, target), s.id, s.sketch, s.filled, s.swapped, k.weight, k.by_letters,
           least(k.min_shared, s.half_of_slots), pgmatch._reach(p, k.seen, everyone),
           everyone AND p.width = 0 AND s.source = target
    FROM sketched s, pgmatch._reading_keys(p, s.norm, s.fresh, s.block, alone => ids IS NULL) k
$$;

-- Whether two keys of one block, made from the letters of a name, also have the next two letters in common.
CREATE OR REPLACE FUNCTION pgmatch._share_five_letters(key bigint, other bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN key # other < 0x10000;

-- Whether two sketches agree well enough. They must share `min_shared` slots, and their score must beat the margin.
-- Of the slots that both have filled, one that agrees scores 3 and one that differs -2.
-- So each starts at -2, and gains 5 if it is shared.
-- `shared` stands only once, since the planner does not inline a function that repeats a costly argument.
CREATE OR REPLACE FUNCTION pgmatch._sketches_agree(
    shared bigint, both_filled bigint, min_shared integer, margin integer,
    gain integer DEFAULT 5, cost integer DEFAULT 2
) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN gain * shared >= greatest(gain * min_shared, margin + 1 + cost * both_filled);

-- Each entry of the target source that stands near one of a subject's keys, and whose sketch agrees well enough.
CREATE OR REPLACE FUNCTION pgmatch._hits(p pgmatch._plan, ids bigint[], new_norm text[], new_block bigint,
                                         target smallint, everyone boolean)
RETURNS TABLE (record bigint, other bigint, sketch bigint, key bigint, weight float8, shared bigint)
LANGUAGE sql STABLE AS $$
    WITH compared AS (
        SELECT probe.id, near.record, near.sketch, probe.key, probe.weight, probe.min_shared, both_filled,
               greatest(straight, crosswise) + same_start AS shared
        FROM (SELECT * FROM pgmatch._probes(p, ids, new_norm, new_block, target, everyone) WHERE reach > 0
              ORDER BY key  -- so that each page of the index is read once
              OFFSET 0) probe,
        pgmatch._window(probe.key, probe.sketch, probe.id,
                        probe.reach, CASE WHEN probe.one_way THEN 0 ELSE probe.reach END) near,
        LATERAL (SELECT
            pgmatch._count_slots(probe.filled & pgmatch._filled_slots(near.sketch)) AS both_filled,
            pgmatch._shared_slots(probe.sketch, probe.filled, near.sketch) AS straight,
            -- Names that agree only crosswise lose a slot, as there are two ways to agree by chance.
            CASE WHEN probe.min_shared > 0
                 THEN pgmatch._shared_slots(probe.swapped, probe.filled, near.sketch) - 1 END AS crosswise,
            -- A name that is cut short gains one.
            (probe.by_letters AND pgmatch._share_five_letters(near.key, probe.key))::integer AS same_start
        ) slots
        OFFSET 0
    )
    SELECT id, record, sketch, key, weight, shared FROM compared
    WHERE record <> id AND (min_shared = 0 OR pgmatch._sketches_agree(shared, both_filled, min_shared, p.margin))
$$;

-- The best by rarity of shared keys and agreement of sketches. Identical records have one sketch, so they take one
-- rank, and only the first and last of them go on. A subject's best contender has the weight 1.
CREATE OR REPLACE FUNCTION pgmatch._contenders(p pgmatch._plan, ids bigint[], new_norm text[], new_block bigint,
                                               target smallint, everyone boolean)
RETURNS TABLE (record bigint, other bigint, weight float8)
LANGUAGE sql STABLE AS $$
    WITH hits AS (
        -- One sort serves both groupings.
        SELECT * FROM pgmatch._hits(p, ids, new_norm, new_block, target, everyone) ORDER BY record, sketch, key
    ), per_key AS (
        -- A key counts once, however many identical records it found.
        SELECT record, sketch, min(other) AS first, max(other) AS last, max(weight) AS weight, max(shared) AS shared
        FROM hits
        GROUP BY record, sketch, key
    ), per_sketch AS (
        SELECT record, min(first) AS first, max(last) AS last, sum(weight) + max(shared) AS weight
        FROM per_key
        GROUP BY record, sketch
    ), per_record AS (
        -- Each reading of a record has a sketch of its own. It is enough to merge those among the leaders.
        SELECT DISTINCT ON (record, first) record, first, last, weight
        FROM (SELECT *, row_number() OVER (PARTITION BY record ORDER BY weight DESC, first) AS rank FROM per_sketch) s
        WHERE rank <= 3 * greatest(p.depth, p.k)
        ORDER BY record, first, weight DESC
    ), ranked AS (
        SELECT *, row_number() OVER w AS rank, first_value(weight) OVER w AS best
        FROM per_record
        WINDOW w AS (PARTITION BY record ORDER BY weight DESC, first ROWS UNBOUNDED PRECEDING)
    )
    -- This series is the first and the last, or just one if they are the same.
    SELECT record, generate_series(first, last, greatest(last - first, 1)), weight / best
    FROM ranked
    WHERE rank <= greatest(p.depth, p.k)
$$;

-- The contenders, with their text compared where the plan asks for that.
CREATE OR REPLACE FUNCTION pgmatch._checked(p pgmatch._plan, ids bigint[], new_norm text[], new_block bigint,
                                            target smallint, everyone boolean)
RETURNS TABLE (record bigint, other bigint, weight float8)
LANGUAGE sql STABLE AS $$
    WITH checked AS (
        SELECT c.record, c.other, c.weight + CASE
            -- With one source, one block and no text to compare, no record need be read.
            WHEN everyone AND p.sole_source = target AND p.depth = 0 THEN 0
            -- Hashes can collide, so this is NULL unless the contender is really in the right source and block.
            ELSE (
                SELECT CASE WHEN p.depth = 0 THEN 0 ELSE 2 * pgmatch._likeness(p, subject.norm, r.norm) END
                FROM (SELECT block, norm FROM records WHERE id = c.record AND new_norm IS NULL AND ids IS NOT NULL
                      UNION ALL SELECT new_block, new_norm LIMIT CASE WHEN ids IS NOT NULL THEN 1 END) subject
                JOIN records r ON r.id = c.other AND r.block = subject.block AND r.source = target
            ) END AS weight
        FROM pgmatch._contenders(p, ids, new_norm, new_block, target, everyone) c
        OFFSET 0
    )
    SELECT * FROM checked WHERE weight IS NOT NULL
$$;

-- Each subject's best k.
CREATE OR REPLACE FUNCTION pgmatch._ranked(p pgmatch._plan, ids bigint[], new_norm text[], new_block bigint,
                                           target smallint, everyone boolean)
RETURNS TABLE (record bigint, other bigint, weight real)
LANGUAGE sql STABLE AS $$
    SELECT record, other, weight::real
    FROM (SELECT *, row_number() OVER (PARTITION BY record ORDER BY weight DESC, other) AS rank
          FROM pgmatch._checked(p, ids, new_norm, new_block, target, everyone)) ranked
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
    slice bigint[];
BEGIN
    FOR start IN 1 .. coalesce(cardinality(ids), 0) BY step LOOP
        slice := ids[start:start + step - 1];
        RETURN QUERY SELECT n.record, n.other FROM pgmatch._ranked(p, slice, NULL, NULL, target, everyone) n;
    END LOOP;
END
$$;

-- The best k for a record that is not stored. `partial` says that it is incomplete and may be misspelt.
-- 60_live/search.sql says what `plans_for` is.
CREATE OR REPLACE FUNCTION pgmatch._neighbours(norm text[], block bigint, targets smallint[], k integer,
                                               partial boolean, plans_for anyelement DEFAULT 0)
RETURNS TABLE (other bigint, weight real)
LANGUAGE plpgsql STABLE ROWS 10
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_memoize = off SET enable_incremental_sort = off SET jit = off AS $$
DECLARE
    p pgmatch._plan := pgmatch._current_plan();
    letters constant integer := length(array_to_string(norm, ''));
    reading_budget constant integer := CASE WHEN p.width = 0 THEN 1200 ELSE 400 END;
BEGIN
    p.k := k;
    IF partial THEN
        p.margin := -100;
        -- The less there is to go on, the fewer the keys, and the further each is followed.
        p.reach := greatest(p.reach, k, reading_budget / greatest(letters, 8));
        p.depth := k + k / 2;
    END IF;
    RETURN QUERY
    SELECT n.other, n.weight::real FROM unnest(targets) target, pgmatch._checked(p, NULL, norm, block, target, false) n
    ORDER BY n.weight DESC, n.other
    LIMIT k;
END
$$;
