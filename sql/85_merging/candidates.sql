-- The entities that could be merged, and the reasons to doubt each.

-- A pair gives doubt if the model is unsure of it or joined it on a low score, unless decisions settle it. So does a
-- row that more likely than not matches one outside its entity. Each entity gets its lowest such pair.
CREATE OR REPLACE FUNCTION pgmatch._doubts() RETURNS TABLE (entity bigint, doubt text)
LANGUAGE sql STABLE AS $$
    SELECT DISTINCT ON (a.entity) a.entity, format(
        CASE WHEN b.entity = a.entity THEN 'rows %s and %s score %s'
             ELSE 'row %s also matches row %s of another entity, at %s' END, a.key, b.key, round(e.score::numeric, 2))
    FROM (SELECT left_record, right_record, score, accepted FROM edges
          UNION ALL SELECT right_record, left_record, score, accepted FROM edges) e(one, other, score, accepted)
    JOIN members a ON a.record = e.one AND a.size > 1 JOIN members b ON b.record = e.other
    WHERE CASE
        WHEN b.entity <> a.entity AND e.score >= 0.5 THEN NOT EXISTS (
            SELECT FROM decisions WHERE binding AND NOT same AND (left_source, left_key, right_source, right_key) IN (
                (a.source, a.key, b.source, b.key), (b.source, b.key, a.source, a.key)))
        WHEN b.entity = a.entity AND one < other AND (pgmatch._unsure(e.score) OR e.accepted AND e.score < 0.5)
            THEN (b.source, b.key) NOT IN (SELECT * FROM pgmatch._decided_group(a.source, a.key))
        ELSE false END
    ORDER BY a.entity, e.score, a.record, b.record
$$;

CREATE OR REPLACE FUNCTION pgmatch.merge_candidates(name text, source text DEFAULT NULL)
RETURNS TABLE (entity_id bigint, ids text[], doubt text)
LANGUAGE plpgsql @as_owner@ SET enable_nestloop = off SET work_mem = '64MB' AS $$
DECLARE
    origin constant smallint := (pgmatch._source_named(pgmatch._open(name, 'read'), source)).number;
BEGIN
    RETURN QUERY
    SELECT entity, e.keys, d.doubt FROM (
        SELECT entity, array_agg(key ORDER BY record) AS keys FROM members m
        WHERE m.source = origin AND size > 1 GROUP BY 1 HAVING count(*) > 1) e
    LEFT JOIN pgmatch._doubts() d USING (entity) ORDER BY 1;
END $$;
