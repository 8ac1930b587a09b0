-- The reasons that `explain` gives. The rules that forbid a join hold for any two rows, scored or not. Why a pair
-- with a high score was refused is stored by linkage.

CREATE OR REPLACE FUNCTION pgmatch._threshold_in_use(matcher_row pgmatch._matcher) RETURNS real
LANGUAGE sql STABLE AS $$
    SELECT coalesce(pgmatch._chosen_threshold(matcher_row.options), threshold) FROM pgmatch._model
    WHERE (matcher, version) = (matcher_row.id, matcher_row.model)
$$;

CREATE OR REPLACE FUNCTION pgmatch._decided_between(a pgmatch._members, b pgmatch._members)
RETURNS SETOF pgmatch._decisions
LANGUAGE sql STABLE AS $$
    SELECT * FROM decisions WHERE (left_source, left_key, right_source, right_key) IN (
        (a.source, a.key, b.source, b.key), (b.source, b.key, a.source, a.key))
$$;

-- The accepted edges from one record of an entity to another. They form a tree, so there is one way.
CREATE OR REPLACE FUNCTION pgmatch._path(start bigint, goal bigint)
RETURNS TABLE (step integer, one pgmatch._members, other pgmatch._members, score real)
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE walk(record, via, score) AS (
        SELECT goal, 0::bigint, NULL::real
        UNION ALL
        SELECT next.record, w.record, next.score FROM walk w,
        LATERAL (SELECT right_record, score FROM edges WHERE left_record = w.record AND accepted
                 UNION ALL SELECT left_record, score FROM edges WHERE right_record = w.record AND accepted
                 OFFSET 0) next(record, score)
        WHERE next.record <> w.via AND w.record <> start
    ), back(step, record, via, score) AS (
        SELECT 1, * FROM walk WHERE record = start
        UNION ALL SELECT step + 1, walk.* FROM back JOIN walk ON walk.record = back.via)
    SELECT step, ROW(a.*)::pgmatch._members, ROW(b.*)::pgmatch._members, back.score
    FROM back JOIN members a ON a.record = back.record JOIN members b ON b.record = back.via
$$;

-- The "different" decisions that stand between two rows' entities, or between the rows decided to be the same as each.
CREATE OR REPLACE FUNCTION pgmatch._barriers(a pgmatch._members, b pgmatch._members) RETURNS SETOF pgmatch._decisions
LANGUAGE sql STABLE AS $$
    WITH side AS (
        SELECT is_left, g.* FROM (VALUES (true, a), (false, b)) s(is_left, member), LATERAL (
            SELECT * FROM pgmatch._decided_group((member).source, (member).key)
            UNION SELECT source, key FROM members WHERE entity = (member).entity
              AND a.entity IS DISTINCT FROM b.entity) g)
    SELECT DISTINCT d.* FROM decisions d
    JOIN side l ON (l.source, l.key) = (d.left_source, d.left_key)
    JOIN side r ON (r.source, r.key) = (d.right_source, d.right_key)
    WHERE d.binding AND NOT d.same AND l.is_left <> r.is_left
$$;

CREATE OR REPLACE FUNCTION pgmatch._why_together(
    build pgmatch._build, a pgmatch._members, b pgmatch._members, score real, threshold real
) RETURNS TABLE (reason text, detail text)
LANGUAGE sql STABLE AS $$
    SELECT reason, detail FROM (
        SELECT min(build.fields[f]) AS forcing FROM records x, records y, unnest(build.forcing) f
        WHERE (x.id, y.id) = (a.record, b.record) AND pgmatch._share_a_value(x.norm[f], y.norm[f])
    ) shared, LATERAL (VALUES
        (1, a.record = b.record, 'same_row', 'both ids name one row'),
        (2, (b.source, b.key) IN (SELECT * FROM pgmatch._decided_group(a.source, a.key)),
            'decided', 'decided to be the same' || CASE
                WHEN EXISTS (SELECT FROM pgmatch._decided_between(a, b) WHERE same AND binding) THEN ''
                ELSE ', through other rows' END),
        (3, forcing IS NOT NULL, 'identifier', format('they share the trusted %s', forcing)),
        (4, score >= threshold, 'scored_high',
            format('the score reaches the threshold of %s', round(threshold::numeric, 2))),
        (5, true, 'chained', 'joined through other rows')
    ) r(rank, holds, reason, detail) WHERE holds ORDER BY rank LIMIT 1
$$;

-- Every rule that forbids the join; failing those, what the scores say.
CREATE OR REPLACE FUNCTION pgmatch._why_apart(
    matcher_row pgmatch._matcher, build pgmatch._build, a pgmatch._members, b pgmatch._members,
    score real, threshold real
) RETURNS TABLE (reason text, detail text)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT 'decided', 'decided to be different' || CASE
        WHEN EXISTS (SELECT FROM pgmatch._decided_between(a, b) WHERE binding AND NOT same) THEN ''
        ELSE ', through other rows of their entities' END
    WHERE EXISTS (SELECT FROM pgmatch._barriers(a, b))
    UNION ALL
    SELECT 'blocked', format('rows that differ in %s are never compared', s.options ->> 'block_by')
    FROM pgmatch._source s, records x, records y
    WHERE (s.matcher, s.number, x.id, y.id) = (matcher_row.id, a.source, a.record, b.record) AND x.block <> y.block
    UNION ALL
    SELECT 'identifier', format('their entities differ in the trusted %s', build.fields[f])
    FROM unnest(build.forbidding) f, members m JOIN records r ON r.id = m.record
    WHERE m.entity IN (a.entity, b.entity) AND NOT pgmatch._has_several(r.norm[f])
    GROUP BY f HAVING count(DISTINCT m.entity) = 2 AND count(DISTINCT r.norm[f]) > 1
    UNION ALL
    SELECT 'source_rule', 'rows of this source are not compared with each other'
    WHERE b.source <> ALL (pgmatch._targets(matcher_row.id, a.source));
    IF FOUND THEN
        RETURN;
    ELSIF (score >= threshold) IS NOT TRUE THEN
        IF score IS NOT NULL THEN
            RETURN QUERY
            SELECT 'scored_low', format('the score is below the threshold of %s', round(threshold::numeric, 2));
        ELSIF EXISTS (SELECT FROM pgmatch._candidates_of(matcher_row.id, ARRAY[a.record, b.record])
                      WHERE record IN (a.record, b.record) AND other IN (a.record, b.record)) THEN
            RETURN QUERY SELECT 'scored_low', 'the score was too low to be stored';
        ELSE
            RETURN QUERY SELECT 'never_candidate', 'never compared: neither is among the other''s candidates';
        END IF;
        RETURN;
    END IF;
    RETURN QUERY SELECT * FROM pgmatch._why_refused(matcher_row, a, b);
END $$;

-- The words for the reason that linkage stored with a pair which reaches the threshold.
CREATE OR REPLACE FUNCTION pgmatch._why_refused(matcher_row pgmatch._matcher, a pgmatch._members, b pgmatch._members)
RETURNS TABLE (reason text, detail text)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN e.refusal IN ('one_per_source', 'tied') THEN 'source_rule'
                WHEN e.refusal = 'sparse' THEN 'sparse' ELSE 'outweighed' END,
        CASE e.refusal
            WHEN 'one_per_source' THEN format('an entity takes only one row of %s', (
                SELECT string_agg(s.name, ' and of ' ORDER BY s.number) FROM pgmatch._source s
                JOIN pgmatch._model v ON (v.matcher, v.version) = (matcher_row.id, matcher_row.model)
                WHERE s.matcher = matcher_row.id AND (v.settings -> 'duplicate_free')::jsonb @> to_jsonb(s.number)
                  AND (SELECT count(DISTINCT entity) FROM members WHERE entity IN (a.entity, b.entity)
                      AND source = s.number) = 2))
            WHEN 'tied' THEN format('%s fits %s equally well, and can have only one of them',
                CASE WHEN r.source = b.source THEN pgmatch._row_label(matcher_row.id, a.source, a.key)
                     ELSE pgmatch._row_label(matcher_row.id, b.source, b.key) END,
                pgmatch._row_label(matcher_row.id, r.source, r.key))
            WHEN 'sparse' THEN 'they are close, but one of them has fewer close rows than min_size asks'
            ELSE (SELECT format('the rest of their entities disagree: %s pairs across average %s',
                                count(*), round(avg(across.score)::numeric, 2))
                  FROM members x JOIN edges across ON across.left_record = x.record
                  JOIN members y ON y.record = across.right_record
                  WHERE x.entity IN (a.entity, b.entity) AND y.entity = a.entity + b.entity - x.entity) END
    FROM edges e LEFT JOIN members r ON r.record = e.rival
    WHERE (e.left_record, e.right_record) = (least(a.record, b.record), greatest(a.record, b.record))
$$;

-- What keeps the stored answer about this row from being final, if anything.
CREATE OR REPLACE FUNCTION pgmatch._why_pending(matcher_id integer, member pgmatch._members) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format(CASE WHEN max(attempts) >= pgmatch._limit('attempts') THEN 'row %s failed: %s'
                       WHEN member.record IS NULL THEN 'row %s has not been matched yet'
                       WHEN bool_or(written) THEN 'a change to row %s waits for a worker'
                       WHEN count(*) > 0 THEN 'a decision about row %s waits for a worker' END,
                  pgmatch._row_label(matcher_id, member.source, member.key), max(error))
    FROM queue WHERE (source, key) = (member.source, member.key) AND NOT superseded
$$;
