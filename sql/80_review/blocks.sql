-- The largest blocks, and what their records share. A key is a hash, so that is worked out again from some of them.

-- Why one reading of a record is in a block. `how` is one of:
--   is, sounds like, starts with, ends with   of the field's whole value
--   has the word, has the letters             of a token
CREATE OR REPLACE FUNCTION pgmatch._block_reasons(
    p pgmatch._plan, norm text[], fresh text[], block bigint, source smallint, block_name bigint
) RETURNS TABLE (field integer, how text, value text, second integer, second_value text)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(anchor, partner),
           CASE WHEN anchor IS NULL THEN CASE WHEN backwards THEN 'ends with' ELSE 'starts with' END
                WHEN by_sound THEN 'sounds like' ELSE 'is' END,
           CASE WHEN anchor IS NULL AND backwards THEN right(norm[partner], 3) ELSE k.label END, second, norm[second]
    FROM jsonb_array_elements(p.recipes) recipe,
         jsonb_to_record(recipe) r(anchor integer, second integer, partner integer,
                                   backwards boolean, by_sound boolean),
         pgmatch._field_keys(jsonb_populate_record(p, jsonb_build_object('recipes', jsonb_build_array(recipe))),
                             norm, fresh, block) k
    WHERE pgmatch._key_in(k.key, source) >> 32 = block_name
    UNION ALL
    SELECT field, CASE WHEN whole THEN 'has the word' ELSE 'has the letters' END, btrim(k.label), NULL, NULL
    FROM pgmatch._token_keys(p, fresh, block) k, unnest(p.token_fields) field,
         LATERAL (SELECT k.label = ANY (string_to_array(replace(fresh[field], '|', ' '), ' '))) w(whole)
    WHERE pgmatch._key_in(k.key, source) >> 32 = block_name
      AND (whole OR strpos(translate(fresh[field], ' |', ''), btrim(k.label)) > 0
           AND NOT EXISTS (SELECT FROM pgmatch._words_of(p, fresh) WHERE word = k.label))
$$;

-- The largest blocks that a window cannot span. `examples` are the commonest values in a sample of the block: only
-- a block of values that sound alike has more than one. Its records may also share the value of a `second` field.
CREATE OR REPLACE FUNCTION pgmatch._oversized_blocks(most integer DEFAULT 20)
RETURNS TABLE (
    source smallint, fields integer[], how text, examples text[], second integer, second_value text, records bigint
)
LANGUAGE plpgsql STABLE SET work_mem = '64MB' SET jit = off AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
    sampled constant integer := 30;
    big record;
BEGIN
    FOR big IN
        SELECT k.key >> 32 AS name, count(DISTINCT k.record) AS size FROM keys k
        WHERE k.key >> 32 IN (SELECT key >> 32 FROM keys GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 3 * most)
        GROUP BY 1 HAVING count(DISTINCT k.record) > 2 * p.reach + 1 ORDER BY 2 DESC, 1 LIMIT most
    LOOP
        RETURN QUERY
        WITH reason AS MATERIALIZED (
            SELECT r.source, why.* FROM pgmatch._records_among(ARRAY(
                     SELECT k.record FROM keys k WHERE k.key BETWEEN big.name << 32 AND (big.name << 32) + 0xFFFFFFFF
                     ORDER BY hashint8(k.record) LIMIT sampled)) r,
                 pgmatch._readings(r.norm) reading,
                 pgmatch._block_reasons(p, reading.norm, reading.fresh, r.block, r.source, big.name) why)
        SELECT min(r.source), array_agg(DISTINCT r.field), min(r.how),
               ARRAY(SELECT value FROM reason GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 3),
               min(r.second), min(r.second_value), big.size
        FROM reason r HAVING count(*) > 0;
    END LOOP;
END $$;
