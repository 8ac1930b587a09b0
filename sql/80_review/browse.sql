-- Finding entities for a person to look at: by their words, or because they are likely to be wrong.

-- The entities whose weakest accepted edge is weakest. An edge that somebody decided is not weak.
CREATE OR REPLACE FUNCTION pgmatch._weakest_entities(name text, count integer)
RETURNS TABLE (entity_id bigint, score real)
LANGUAGE plpgsql STABLE @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._open(name, 'read');
    RETURN QUERY
    SELECT a.entity, min(e.score)
    FROM (SELECT * FROM edges w WHERE accepted ORDER BY w.score, left_record, right_record
          LIMIT 50 * count + (SELECT count(*) FROM decisions WHERE same)) e
    JOIN members a ON a.record = e.left_record JOIN members b ON b.record = e.right_record
    WHERE NOT EXISTS (
        SELECT FROM decisions d WHERE same AND binding AND (left_source, left_key, right_source, right_key) IN (
            (a.source, a.key, b.source, b.key), (b.source, b.key, a.source, a.key)))
    GROUP BY 1 ORDER BY 2, 1 LIMIT count;
END $$;

-- The entities with a row that has this id or holds all of these words, each with those rows. `search` needs to be
-- told the field of each word, so this reads through the records until it has enough.
CREATE OR REPLACE FUNCTION pgmatch._find_entities(name text, words text, count integer)
RETURNS TABLE (entity_id bigint, records bigint[])
LANGUAGE plpgsql STABLE @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'read');
    as_text text := pgmatch._normalise('short_text', NULL, words);
    spellings text[] := ARRAY[as_text, pgmatch._normalise('address', NULL, words),
                              CASE WHEN words !~ '[[:alpha:]]' THEN pgmatch._normalise('phone', NULL, words) END];
    -- Normalised words hold no character that LIKE reads specially.
    patterns text[] := ARRAY(SELECT string_to_array('%' || replace(s, ' ', '% %') || '%', ' ')::text
                             FROM unnest(spellings) s);
BEGIN
    RETURN QUERY
    WITH hit AS (
        SELECT record, 0 AS rank FROM members WHERE key = btrim(words)
        UNION ALL
        SELECT record, 1 FROM members
        WHERE root AND entity = CASE WHEN pg_input_is_valid(words, 'bigint') THEN words END::bigint
        UNION ALL
        (SELECT id, CASE WHEN strpos(line, ' ' || as_text || ' ') > 0 THEN 2 ELSE 3 END
         FROM (SELECT id, ' ' || array_to_string(norm, ' ') || ' ' AS line FROM records OFFSET 0) r
         WHERE line LIKE ALL (patterns[1]::text[]) OR line LIKE ALL (patterns[2]::text[])
            OR line LIKE ALL (patterns[3]::text[])
         LIMIT 50 * count))
    SELECT m.entity, array_agg(DISTINCT m.record) FROM hit JOIN members m USING (record)
    GROUP BY m.entity ORDER BY min(rank), max(m.size) DESC, m.entity LIMIT count;
END $$;

-- Some rows of each entity: first those named, then those that fit it least.
CREATE OR REPLACE FUNCTION pgmatch._entity_rows(name text, entity_ids bigint[], first bigint[], count integer)
RETURNS TABLE (entity_id bigint, entity_size integer, source text, id text, match_score real)
LANGUAGE plpgsql STABLE @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'read');
BEGIN
    RETURN QUERY
    SELECT m.entity, m.size, s.name, m.key, m.score
    FROM unnest(entity_ids) WITH ORDINALITY e(entity, position),
    LATERAL (SELECT * FROM members WHERE entity = e.entity
             ORDER BY record = ANY (first) DESC, score, record LIMIT count) m
    JOIN pgmatch._source s ON (s.matcher, s.number) = (matcher_row.id, m.source)
    ORDER BY e.position, m.score DESC, m.record;
END $$;

-- Refuses a role at the start of a review, and not at its first answer. Says whether it may also run a worker.
CREATE OR REPLACE FUNCTION pgmatch._begin_review(name text) RETURNS boolean
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._open(name, 'review');
    RETURN pgmatch._may(NULL, 'work') OR pgmatch._may(name, 'admin');
END $$;
