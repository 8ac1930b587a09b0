-- Why two rows are, or are not, one entity. The reasons are worked out from what the worker stored.

-- The weights of the quick score are laid out as in _quick_score, and `detail` names the levels of _agreement.
CREATE OR REPLACE FUNCTION pgmatch._compare(build pgmatch._build, a text[], b text[])
RETURNS TABLE (field integer, similarity real, share real, detail text)
LANGUAGE sql STABLE AS $$
    SELECT i, pgmatch._likeness(a[i], b[i]),
           CASE level WHEN 0 THEN 0 ELSE build.weights[1 + 10 * (i - 1) + level] END,
           (ARRAY['missing', 'equal', 'one edit apart', 'two edits apart', 'other numbers', 'in another field',
                  'one starts the other', 'much alike', 'partly alike', 'little alike', 'different'])[level + 1]
    FROM generate_subscripts(build.kinds, 1) i, pgmatch._agreement(build.kinds[i], a[i], b[i], b) level
$$;

-- From 0 to 1, and 1 only for equal values. Edits suit short values, and trigrams words in another order.
CREATE OR REPLACE FUNCTION pgmatch._likeness(a text, b text) RETURNS real
LANGUAGE sql STABLE STRICT AS $$
    SELECT CASE WHEN a = b THEN 1 ELSE least(0.99, greatest(
        1 - @extschema:fuzzystrmatch@.levenshtein(x, y)::real / greatest(length(x), length(y)),
        @extschema:pg_trgm@.similarity(pgmatch._for_trigrams(x), pgmatch._for_trigrams(y)))) END
    FROM left(a, 200) x, left(b, 200) y
$$;

-- A row's id as a person reads it: with its source only where there are several.
CREATE OR REPLACE FUNCTION pgmatch._row_label(matcher_id integer, source smallint, key text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN count(*) > 1 THEN min(name) FILTER (WHERE number = source) || ' ' || key ELSE key END
    FROM pgmatch._source WHERE matcher = matcher_id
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
            UNION SELECT source, key FROM members WHERE entity = (member).entity AND a.entity IS DISTINCT FROM b.entity) g)
    SELECT DISTINCT d.* FROM decisions d
    JOIN side l ON (l.source, l.key) = (d.left_source, d.left_key)
    JOIN side r ON (r.source, r.key) = (d.right_source, d.right_key)
    WHERE d.binding AND NOT d.same AND l.is_left <> r.is_left
$$;

CREATE OR REPLACE FUNCTION pgmatch._why_together(a pgmatch._members, b pgmatch._members, score real, threshold real)
RETURNS TABLE (reason text, detail text)
LANGUAGE sql STABLE AS $$
    SELECT reason, detail FROM (VALUES
        (1, a.record = b.record, 'same_row', 'both ids name one row'),
        (2, (b.source, b.key) IN (SELECT * FROM pgmatch._decided_group(a.source, a.key)),
            'decided', 'decided to be the same' || CASE
                WHEN EXISTS (SELECT FROM pgmatch._decided_between(a, b) WHERE same AND binding) THEN ''
                ELSE ', through other rows' END),
        (3, score >= threshold, 'scored_high', format('the score reaches the threshold of %s', round(threshold::numeric, 2))),
        (4, true, 'chained', 'joined through other rows')
    ) r(rank, holds, reason, detail) WHERE holds ORDER BY rank LIMIT 1
$$;

-- Every rule that forbids the join; failing those, what the scores say.
CREATE OR REPLACE FUNCTION pgmatch._why_apart(
    owner pgmatch._matcher, a pgmatch._members, b pgmatch._members, score real, threshold real
) RETURNS TABLE (reason text, detail text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    exclusive smallint[] := (SELECT pgmatch._texts((settings -> 'duplicate_free')::jsonb) FROM pgmatch._model
                             WHERE (matcher, version) = (owner.id, owner.model));
    between_groups record;
BEGIN
    RETURN QUERY
    SELECT 'decided', 'decided to be different' || CASE
        WHEN EXISTS (SELECT FROM pgmatch._decided_between(a, b) WHERE binding AND NOT same) THEN ''
        ELSE ', through other rows of their entities' END
    WHERE EXISTS (SELECT FROM pgmatch._barriers(a, b))
    UNION ALL
    SELECT 'blocked', format('rows that differ in %s are never compared', s.options ->> 'block_by')
    FROM pgmatch._source s, records x, records y
    WHERE (s.matcher, s.number, x.id, y.id) = (owner.id, a.source, a.record, b.record) AND x.block <> y.block
    UNION ALL
    SELECT 'source_rule', 'rows of one source are not compared (across_only)'
    WHERE b.source <> ALL (pgmatch._targets(owner.id, a.source));
    IF FOUND THEN
        RETURN;
    ELSIF (score >= threshold) IS NOT TRUE THEN
        IF score IS NOT NULL THEN
            RETURN QUERY SELECT 'scored_low', format('the score is below the threshold of %s', round(threshold::numeric, 2));
        ELSIF EXISTS (SELECT FROM pgmatch._candidates_of(owner.id, ARRAY[a.record, b.record])
                      WHERE record IN (a.record, b.record) AND other IN (a.record, b.record)) THEN
            RETURN QUERY SELECT 'scored_low', 'the score was too low to be stored';
        ELSE
            RETURN QUERY SELECT 'never_candidate', 'never compared: neither is among the other''s candidates';
        END IF;
        RETURN;
    END IF;

    RETURN QUERY
    SELECT 'source_rule', format('an entity takes only one row of %s', s.name) FROM pgmatch._source s
    WHERE s.matcher = owner.id AND s.number = ANY (exclusive)
      AND (SELECT count(DISTINCT entity) FROM members WHERE entity IN (a.entity, b.entity) AND source = s.number) = 2;
    IF FOUND THEN
        RETURN;
    END IF;
    RETURN QUERY
    SELECT 'source_rule', format('%s fits %s equally well, and can have only one of them',
        pgmatch._row_label(owner.id, ends.source, ends.key), pgmatch._row_label(owner.id, rival.source, rival.key))
    FROM (VALUES (a.record, a.source, a.key, b), (b.record, b.source, b.key, a)) ends(record, source, key, partner)
    JOIN edges e ON ends.record IN (e.left_record, e.right_record) AND abs(e.score - _why_apart.score) <= 1e-6
    JOIN members rival ON rival.record = e.left_record + e.right_record - ends.record
    WHERE rival.source = (partner).source AND rival.source = ANY (exclusive) AND rival.record <> (partner).record
    ORDER BY rival.record LIMIT 1;
    IF NOT FOUND THEN
        SELECT count(*) AS pairs, round(avg(e.score)::numeric, 2) AS mean INTO between_groups
        FROM members x JOIN edges e ON e.left_record = x.record JOIN members y ON y.record = e.right_record
        WHERE x.entity IN (a.entity, b.entity) AND y.entity = a.entity + b.entity - x.entity;
        RETURN QUERY SELECT 'outweighed', format('the rest of their entities disagree: %s pairs across average %s',
                                                 between_groups.pairs, between_groups.mean);
    END IF;
END $$;

-- What keeps the stored answer about this row from being final, if anything.
CREATE OR REPLACE FUNCTION pgmatch._why_pending(matcher_id integer, member pgmatch._members) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format(CASE WHEN max(attempts) >= pgmatch._limit('attempts') THEN 'row %s failed: %s'
                       WHEN member.record IS NULL THEN 'row %s has not been matched yet'
                       WHEN bool_or(written) THEN 'a change to row %s waits for a worker'
                       WHEN count(*) > 0 THEN 'a decision about row %s waits for a worker' END,
                  pgmatch._row_label(matcher_id, member.source, member.key), max(error))
    FROM queue WHERE (source, key) = (member.source, member.key)
$$;

-- A row's stored membership. One that has none yet gets only its source and key.
CREATE OR REPLACE FUNCTION pgmatch._member(origin pgmatch._source, id text) RETURNS pgmatch._members
LANGUAGE plpgsql STABLE AS $$
DECLARE
    spelled text := (pgmatch._keys_of(origin, ARRAY[id]))[1];
    member pgmatch._members;
BEGIN
    SELECT * INTO member FROM members WHERE (source, key) = (origin.number, spelled);
    member.source := origin.number;
    member.key := spelled;
    RETURN member;
END $$;

CREATE OR REPLACE FUNCTION pgmatch.explain(
    name text, left_id text, right_id text, left_source text DEFAULT NULL, right_source text DEFAULT NULL
) RETURNS TABLE (
    part text, item text, left_value text, right_value text, similarity numeric, share numeric, score numeric, detail text
)
LANGUAGE plpgsql STABLE @as_owner@ AS $$
DECLARE
    owner pgmatch._matcher := pgmatch._open(name, 'read');
    build pgmatch._build := (SELECT b FROM pgmatch._build b WHERE (matcher, number) = (owner.id, owner.build));
    one pgmatch._source := pgmatch._source_named(owner, left_source, 1);
    other pgmatch._source := pgmatch._source_named(owner, right_source, 2);
    a pgmatch._members := pgmatch._member(one, left_id);
    b pgmatch._members := pgmatch._member(other, right_id);
    raw_a text[] := (SELECT raw FROM pgmatch._rows(one, coalesce(build.fields, owner.fields), ARRAY[a.key]));
    raw_b text[] := (SELECT raw FROM pgmatch._rows(other, coalesce(build.fields, owner.fields), ARRAY[b.key]));
    threshold real := coalesce((owner.options -> 'threshold')::real, (
        SELECT v.threshold FROM pgmatch._model v WHERE (matcher, version) = (owner.id, owner.model)));
    stored real := (SELECT e.score FROM edges e WHERE (left_record, right_record) IN ((a.record, b.record), (b.record, a.record)));
    waits text[] := array_remove(ARRAY[pgmatch._why_pending(owner.id, a), pgmatch._why_pending(owner.id, b)], NULL);
    norm_a text[];
    norm_b text[];
    none constant numeric := NULL;
BEGIN
    RETURN QUERY
    SELECT 'verdict', CASE WHEN a.entity = b.entity THEN 'together' ELSE 'apart' END,
           pgmatch._row_label(owner.id, a.source, a.key), pgmatch._row_label(owner.id, b.source, b.key),
           none, none, round(stored::numeric, 3),
           CASE WHEN a.entity = b.entity THEN format('entity %s, of size %s', a.entity, a.size)
                WHEN a.entity <> b.entity THEN format('entities %s and %s, of sizes %s and %s', a.entity, b.entity, a.size, b.size)
                ELSE 'for now' END;
    -- The stored scores of a pending row are about values or decisions that no longer hold.
    RETURN QUERY
    SELECT 'reason', r.reason, NULL, NULL, none, none, none, r.detail FROM (
        SELECT 'pending' AS reason, unnest(waits) AS detail
        UNION ALL SELECT * FROM pgmatch._why_together(a, b, stored, threshold) WHERE waits = '{}' AND a.entity = b.entity
    ) r;
    IF waits = '{}' AND a.entity <> b.entity THEN
        RETURN QUERY SELECT 'reason', r.reason, NULL, NULL, none, none, none, r.detail
        FROM pgmatch._why_apart(owner, a, b, stored, threshold) r;
    END IF;
    RETURN QUERY
    SELECT 'decision', CASE WHEN d.same THEN 'same' ELSE 'different' END,
           pgmatch._row_label(owner.id, d.left_source, d.left_key), pgmatch._row_label(owner.id, d.right_source, d.right_key),
           none, none, none, format('%s by %s at %s UTC%s', d.origin, d.decided_by, to_char(d.decided_at, 'YYYY-MM-DD HH24:MI'),
                                    CASE WHEN NOT d.binding THEN '; contradicted, so not binding' END)
    FROM (SELECT * FROM pgmatch._decided_between(a, b) UNION SELECT * FROM pgmatch._barriers(a, b)) d
    ORDER BY d.decided_at, d.left_key, d.right_key;
    IF a.entity = b.entity THEN
        RETURN QUERY
        SELECT 'path', p.step::text, pgmatch._row_label(owner.id, (p.one).source, (p.one).key),
               pgmatch._row_label(owner.id, (p.other).source, (p.other).key), none, none, round(p.score::numeric, 3),
               coalesce((SELECT format('%s by %s', origin, decided_by) FROM pgmatch._decided_between(p.one, p.other)
                         WHERE same AND binding), 'scored')
        FROM pgmatch._path(a.record, b.record) p ORDER BY p.step;
    END IF;

    IF owner.build IS NULL THEN
        RETURN QUERY SELECT 'field', f.field, nullif(f.x, ''), nullif(f.y, ''), none, none, none, 'not compared yet'
        FROM unnest(owner.fields, raw_a, raw_b) f(field, x, y);
        RETURN;
    END IF;
    norm_a := pgmatch._normalise_record(build, a.source, raw_a);
    norm_b := pgmatch._normalise_record(build, b.source, raw_b);
    RETURN QUERY
    SELECT 'field', build.fields[c.field], nullif(raw_a[c.field], ''), nullif(raw_b[c.field], ''),
           round(c.similarity::numeric, 2), round(c.share::numeric, 2), none, c.detail
    FROM pgmatch._compare(build, norm_a, norm_b) c ORDER BY c.field;
    RETURN QUERY
    SELECT 'baseline', 'quick_score', NULL, NULL, none, round(build.weights[1]::numeric, 2),
           round(pgmatch._quick_score(build, norm_a, norm_b)::numeric, 3), 'shares are log-odds, and add up to this score';
END $$;
