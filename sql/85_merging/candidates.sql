-- The entities that could be merged, and the reasons to doubt each.

-- A pair gives doubt if the model is unsure of it or joined it on a low score, unless decisions settle it. So does a
-- row that more likely than not matches one outside its entity.
CREATE OR REPLACE FUNCTION pgmatch._doubt_about(of_entity bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format(CASE WHEN b.entity = a.entity THEN 'rows %s and %s score %s'
                       ELSE 'row %s also matches row %s of another entity, at %s' END,
                  a.key, b.key, round(e.score::numeric, 2))
    FROM members a, LATERAL (
        SELECT right_record, score, accepted FROM edges WHERE left_record = a.record
        UNION ALL SELECT left_record, score, accepted FROM edges WHERE right_record = a.record
    ) e(other, score, accepted)
    JOIN members b ON b.record = e.other
    WHERE a.entity = of_entity AND CASE
        WHEN b.entity <> a.entity THEN e.score >= 0.5 AND NOT EXISTS (SELECT FROM pgmatch._barriers(ROW(a.*), ROW(b.*)))
        WHEN a.record < b.record AND (pgmatch._unsure(e.score) OR e.accepted AND e.score < 0.5)
            THEN (b.source, b.key) NOT IN (SELECT * FROM pgmatch._decided_group(a.source, a.key))
        ELSE false END
    ORDER BY e.score, a.record, b.record LIMIT 1
$$;

CREATE OR REPLACE FUNCTION pgmatch.merge_candidates(name text, source text DEFAULT NULL)
RETURNS TABLE (entity_id bigint, ids text[], doubt text)
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    origin constant smallint := (pgmatch._source_named(pgmatch._open(name, 'read'), source)).number;
BEGIN
    RETURN QUERY
    SELECT m.entity, array_agg(m.key ORDER BY m.record), pgmatch._doubt_about(m.entity)
    FROM members m WHERE m.source = origin AND m.size > 1 GROUP BY 1 HAVING count(*) > 1 ORDER BY 1;
END $$;
