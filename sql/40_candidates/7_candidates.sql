-- The union of a build's channels.

-- Each record's best k in each target source and channel. `channel` has a bit for each one that found the pair.
-- `everyone` promises that all records of the first load are asked, and that both directions are united.
CREATE OR REPLACE FUNCTION pgmatch._candidates(ids bigint[], targets smallint[], everyone boolean DEFAULT false)
RETURNS TABLE (record bigint, other bigint, channel smallint)
LANGUAGE plpgsql STABLE SET work_mem = '64MB' SET jit = off AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
    by_keys constant smallint := pgmatch._channel_bit('keys');
BEGIN
    IF p.channels = '{keys}' THEN
        RETURN QUERY
        SELECT c.record, c.other, by_keys FROM unnest(targets) target, pgmatch._by_keys(p, ids, target, everyone) c;
        RETURN;
    END IF;
    RETURN QUERY
    SELECT c.record, c.other, bit_or(pgmatch._channel_bit(c.name))
    FROM unnest(targets) target,
    LATERAL (
        SELECT *, 'keys' FROM pgmatch._by_keys(p, ids, target, everyone) WHERE 'keys' = ANY (p.channels)
        UNION ALL
        SELECT * FROM pgmatch._by_cosine(p, ids, target) WHERE p.channels && '{words, ngrams}'
        UNION ALL
        SELECT *, 'sorted' FROM pgmatch._by_sorting(p, ids, target) WHERE 'sorted' = ANY (p.channels)
        UNION ALL
        SELECT *, pgmatch._vector_channel() FROM pgmatch._by_vectors(p, ids, target)
        WHERE p.channels && '{vectors, semantic}'
    ) c(record, other, name)
    GROUP BY 1, 2;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._by_source(wanted bigint[]) RETURNS TABLE (source smallint, ids bigint[])
LANGUAGE sql STABLE AS $$
    SELECT r.source, array_agg(r.id ORDER BY r.id) FROM records r
    WHERE r.id = ANY ((SELECT wanted)::bigint[]) GROUP BY 1
$$;

-- The candidates of these records, whatever their sources.
CREATE OR REPLACE FUNCTION pgmatch._candidates_of(matcher_id integer, ids bigint[], everyone boolean DEFAULT false)
RETURNS TABLE (record bigint, other bigint, channel smallint)
LANGUAGE sql AS $$
    SELECT c.*
    FROM pgmatch._by_source(_candidates_of.ids) s,
         pgmatch._candidates(s.ids, pgmatch._targets(matcher_id, s.source), everyone) c
$$;
