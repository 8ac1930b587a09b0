-- Why two rows are, or are not, one entity.

-- The weights of the quick score are laid out as in _quick_score, and `detail` names the levels of _agreement.
CREATE OR REPLACE FUNCTION pgmatch._compare(build pgmatch._build, a text[], b text[])
RETURNS TABLE (field integer, similarity real, share real, detail text)
LANGUAGE sql STABLE AS $$
    SELECT i, pgmatch._similarity(a[i], b[i]),
           CASE level WHEN 0 THEN 0 ELSE build.weights[1 + 10 * (i - 1) + level] END,
           (ARRAY['missing', 'equal', 'one edit apart', 'two edits apart', 'other numbers', 'in another field',
                  'one starts the other', 'much alike', 'partly alike', 'little alike', 'different'])[level + 1]
    FROM generate_subscripts(build.kinds, 1) i, pgmatch._agreement(build.kinds[i], a[i], b[i], b) level
$$;

-- From 0 to 1, and 1 only for equal values. Edits suit short values, and trigrams words in another order.
CREATE OR REPLACE FUNCTION pgmatch._similarity(a text, b text) RETURNS real
LANGUAGE sql STABLE STRICT AS $$
    SELECT CASE WHEN pgmatch._share_a_value(a, b) THEN 1 ELSE least(0.99, greatest(
        1 - pgmatch._edits(x, y, 200)::real / greatest(length(x), length(y)),
        pgmatch._trigram_similarity(pgmatch._for_trigrams(x), pgmatch._for_trigrams(y)))) END
    FROM left(a, 200) x, left(b, 200) y
$$;

-- A row's id as a person reads it: with its source only where there are several.
CREATE OR REPLACE FUNCTION pgmatch._row_label(matcher_id integer, source smallint, key text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN count(*) > 1 THEN min(name) FILTER (WHERE number = source) || ' ' || key ELSE key END
    FROM pgmatch._source WHERE matcher = matcher_id
$$;

-- A row's stored membership. One that has none yet gets only its source and key.
CREATE OR REPLACE FUNCTION pgmatch._member(origin pgmatch._source, id text) RETURNS pgmatch._members
LANGUAGE plpgsql STABLE AS $$
DECLARE
    spelled text := (pgmatch._stored_ids(origin, ARRAY[id]))[1];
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
    part text, item text, left_value text, right_value text, similarity numeric, share numeric, score numeric,
    detail text
)
LANGUAGE plpgsql STABLE @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'read');
    build pgmatch._build := pgmatch._build_in_use(matcher_row.id);
    one pgmatch._source := pgmatch._source_named(matcher_row, left_source, 1);
    other pgmatch._source := pgmatch._source_named(matcher_row, right_source, 2);
    a pgmatch._members := pgmatch._member(one, left_id);
    b pgmatch._members := pgmatch._member(other, right_id);
    raw_a text[] := (SELECT raw FROM pgmatch._rows(one, ARRAY[a.key]));
    raw_b text[] := (SELECT raw FROM pgmatch._rows(other, ARRAY[b.key]));
    threshold real := pgmatch._threshold_in_use(matcher_row);
    stored real := (SELECT e.score FROM edges e
                    WHERE (left_record, right_record) IN ((a.record, b.record), (b.record, a.record)));
    waits text[] := array_remove(ARRAY[pgmatch._why_pending(matcher_row.id, a),
        pgmatch._why_pending(matcher_row.id, b)], NULL);
    norm_a text[];
    norm_b text[];
    none constant numeric := NULL;
BEGIN
    RETURN QUERY
    SELECT 'verdict', CASE WHEN a.entity = b.entity THEN 'together' ELSE 'apart' END,
           pgmatch._row_label(matcher_row.id, a.source, a.key), pgmatch._row_label(matcher_row.id, b.source, b.key),
           none, none, round(stored::numeric, 3),
           CASE WHEN a.entity = b.entity THEN format('entity %s, of size %s', a.entity, a.size)
                WHEN a.entity <> b.entity THEN
                     format('entities %s and %s, of sizes %s and %s', a.entity, b.entity, a.size, b.size)
                ELSE 'for now' END;
    -- The stored scores of a pending row are about values or decisions that no longer hold.
    RETURN QUERY
    SELECT 'reason', r.reason, NULL, NULL, none, none, none, r.detail FROM (
        SELECT 'pending' AS reason, unnest(waits) AS detail
        UNION ALL SELECT * FROM pgmatch._why_together(build, a, b, stored, threshold)
        WHERE waits = '{}' AND a.entity = b.entity
    ) r;
    IF waits = '{}' AND a.entity <> b.entity THEN
        RETURN QUERY SELECT 'reason', r.reason, NULL, NULL, none, none, none, r.detail
        FROM pgmatch._why_apart(matcher_row, build, a, b, stored, threshold) r;
    END IF;
    RETURN QUERY
    SELECT 'decision', CASE WHEN d.same THEN 'same' ELSE 'different' END,
           pgmatch._row_label(matcher_row.id, d.left_source, d.left_key),
           pgmatch._row_label(matcher_row.id, d.right_source, d.right_key),
           none, none, none,
           format('%s by %s at %s UTC%s', d.origin, d.decided_by, to_char(d.decided_at, 'YYYY-MM-DD HH24:MI'),
                  CASE WHEN NOT d.binding THEN '; contradicted, so not binding' END)
    FROM (SELECT * FROM pgmatch._decided_between(a, b) UNION SELECT * FROM pgmatch._barriers(a, b)) d
    ORDER BY d.decided_at, d.left_key, d.right_key;
    IF a.entity = b.entity THEN
        RETURN QUERY
        SELECT 'path', p.step::text, pgmatch._row_label(matcher_row.id, (p.one).source, (p.one).key),
               pgmatch._row_label(matcher_row.id, (p.other).source, (p.other).key), none, none,
               round(p.score::numeric, 3),
               coalesce((SELECT format('%s by %s', origin, decided_by) FROM pgmatch._decided_between(p.one, p.other)
                         WHERE same AND binding), 'scored')
        FROM pgmatch._path(a.record, b.record) p ORDER BY p.step;
    END IF;

    IF matcher_row.build IS NULL THEN
        RETURN QUERY SELECT 'field', f.field, nullif(f.x, ''), nullif(f.y, ''), none, none, none, 'not compared yet'
        FROM unnest(matcher_row.fields, raw_a, raw_b) f(field, x, y);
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
           round(pgmatch._quick_score(build, norm_a, norm_b)::numeric, 3),
           CASE WHEN pgmatch._ruling(build, norm_a, norm_b) IS NULL THEN 'shares are log-odds, and add up to this score'
                ELSE 'a trusted identifier overrules the shares' END;
END $$;
