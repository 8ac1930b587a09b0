-- The figures of the report. Counts are exact; what is plotted comes from samples, which are the same each time.

CREATE OR REPLACE FUNCTION pgmatch._sample_percent(total bigint, wanted integer) RETURNS real
LANGUAGE sql IMMUTABLE AS $$ SELECT least(100, 100.0 * wanted / greatest(total, 1)) $$;

-- Stored edges, and for contrast the candidates of a few records, most of which scored too low to be stored.
CREATE OR REPLACE FUNCTION pgmatch._report_pairs(build pgmatch._build) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    centres bigint[] := ARRAY(
        SELECT record FROM members TABLESAMPLE BERNOULLI (pgmatch._sample_percent(build.records, 150)) REPEATABLE (0)
        LIMIT 300);
    percent real := pgmatch._sample_percent((SELECT count(*) FROM edges), 700);
BEGIN
    RETURN to_jsonb(ARRAY(
        WITH pair(one, other) AS MATERIALIZED (
            SELECT left_record, right_record FROM edges TABLESAMPLE BERNOULLI (percent) REPEATABLE (0)
            UNION
            (SELECT least(record, other), greatest(record, other) FROM pgmatch._candidates_of(build.matcher, centres)
             ORDER BY hashint8(record + 31 * other) LIMIT 700))
        SELECT jsonb_build_object(
            'left', pgmatch._row_label(build.matcher, a.source, a.key),
            'right', pgmatch._row_label(build.matcher, b.source, b.key),
            'together', a.entity = b.entity,
            'score', (SELECT score FROM edges WHERE (left_record, right_record) = (one, other)),
            'similarities', ARRAY(SELECT pgmatch._similarity(p, q) FROM unnest(x.norm, y.norm) v(p, q)))
        FROM pair JOIN members a ON a.record = one JOIN members b ON b.record = other
        JOIN records x ON x.id = one JOIN records y ON y.id = other ORDER BY one, other));
END $$;

-- Whole entities, or a dozen rows of a large one. Rows on their own would crowd out the rest, so they get a third.
CREATE OR REPLACE FUNCTION pgmatch._report_records(build pgmatch._build) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    WITH chosen AS (
        (SELECT entity FROM members WHERE root AND size > 1 ORDER BY hashint8(entity) LIMIT 200)
        UNION ALL (SELECT entity FROM members WHERE size = 1 ORDER BY hashint8(entity) LIMIT 300))
    SELECT coalesce(jsonb_agg(jsonb_build_object(
        'id', pgmatch._row_label(build.matcher, m.source, m.key), 'entity', m.entity, 'size', m.size,
        'text', (SELECT left(array_to_string(norm, ' '), 300) FROM records WHERE id = m.record))
        ORDER BY m.entity, m.record), '[]')
    FROM chosen, LATERAL (SELECT * FROM members WHERE entity = chosen.entity ORDER BY record LIMIT 12) m
$$;

-- With several sources: the rows of each, and how many of them share an entity with a row of another.
CREATE OR REPLACE FUNCTION pgmatch._report_sides(matcher_id integer) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_object(
        'name', s.name, 'rows', (SELECT count(*) FROM members WHERE source = s.number),
        'matched', (SELECT count(*) FROM members m WHERE source = s.number
                    AND EXISTS (SELECT FROM members WHERE entity = m.entity AND source <> s.number)))
        ORDER BY s.number), '[]')
    FROM pgmatch._source s
    WHERE s.matcher = matcher_id AND (SELECT count(*) FROM pgmatch._source WHERE matcher = matcher_id) > 1
$$;

CREATE OR REPLACE FUNCTION pgmatch._report(name text) RETURNS jsonb
LANGUAGE plpgsql STABLE @as_owner@ SET work_mem = '64MB' AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'read');
    build pgmatch._build := pgmatch._build_in_use(matcher_row.id);
    model record;
BEGIN
    SELECT version, trained_at, summary, pgmatch._threshold_in_use(matcher_row) AS threshold INTO model
    FROM pgmatch._model WHERE (matcher, version) = (matcher_row.id, matcher_row.model);
    build.records := (SELECT count(*) FROM members);
    RETURN jsonb_build_object(
        'model', to_jsonb(model), 'fields', build.fields,
        'sizes', ARRAY(SELECT ARRAY[size, count(*)] FROM members WHERE root GROUP BY size ORDER BY size),
        'scores', ARRAY(SELECT ARRAY[least(floor(score * 20), 19)::bigint, count(*)]
                        FROM edges GROUP BY least(floor(score * 20), 19)),
        'largest', ARRAY(SELECT entity FROM members WHERE root AND size > 1 ORDER BY size DESC, entity LIMIT 5),
        -- Entities obey the labels, so only the scores can be judged by them. No edge means a score near 0.
        'labels', ARRAY(
            SELECT jsonb_build_array(d.same, coalesce(e.score, 0), d.decided_at > model.trained_at) FROM decisions d
            JOIN members a ON (a.source, a.key) = (d.left_source, d.left_key)
            JOIN members b ON (b.source, b.key) = (d.right_source, d.right_key)
            LEFT JOIN edges e
                ON (e.left_record, e.right_record) = (least(a.record, b.record), greatest(a.record, b.record))
            WHERE d.origin <> 'merge'),
        'window', pgmatch._describe_plan() -> 'window',
        'has_matches', EXISTS (SELECT FROM edges WHERE accepted AND score >= model.threshold),
        'sides', pgmatch._report_sides(matcher_row.id),
        'blocks', ARRAY(
            SELECT to_jsonb(b) || jsonb_build_object(
                'source', s.name, 'second', build.fields[b.second],
                'fields', ARRAY(SELECT build.fields[field] FROM unnest(b.fields) field))
            FROM pgmatch._oversized_blocks(10) b
            JOIN pgmatch._source s ON (s.matcher, s.number) = (matcher_row.id, b.source)
            ORDER BY b.records DESC, b.examples),
        'pairs', pgmatch._report_pairs(build), 'records', pgmatch._report_records(build));
END $$;
