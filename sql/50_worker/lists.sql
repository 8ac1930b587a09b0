-- Matching a list that is not a source against a matcher's reference. Nothing is stored.

-- `cells` holds one row after another, a cell for each field. `norms` is as _work_records gives it, and each pair is
-- a row's position from 0 with a record of the reference.
CREATE OR REPLACE FUNCTION pgmatch._work_look_up(
    matcher_id integer, styles text[], cells text[], blocks text[], OUT norms text, OUT rows bigint[], OUT others bigint[]
)
LANGUAGE plpgsql STABLE @as_owner@ SET work_mem = '64MB' SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_memoize = off AS $$
DECLARE
    build pgmatch._build := (SELECT b FROM pgmatch._build b JOIN pgmatch._matcher m
                             ON (m.id, m.build) = (b.matcher, b.number) WHERE m.id = matcher_id);
    reference smallint := pgmatch._reference(matcher_id);
    p pgmatch._plan;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id, build.number);
    p := pgmatch._current_plan();
    -- Whether a column's cells hold several values is read off its first ones.
    SELECT jsonb_build_object('0', jsonb_agg(nullif(concat_ws(' ', separation, style_of_one), '') ORDER BY field))
    INTO build.styles
    FROM unnest(build.kinds, build.fields, styles) WITH ORDINALITY f(kind, name, style, field),
         pgmatch._style_of_one(style) style_of_one,
         pgmatch._infer_separation(kind, 'text', pgmatch._infer_hint(name), ARRAY(
             SELECT left(cell, 250) FROM unnest(cells[:1000 * cardinality(styles)]) WITH ORDINALITY c(cell, at)
             WHERE (at - field) % cardinality(styles) = 0 AND cell <> '')) separation;
    WITH listed AS MATERIALIZED (
        SELECT position, coalesce(pgmatch._block(b.value), 0) AS block,
            pgmatch._normalise_record(build, 0::smallint, raw) AS norm
        FROM (SELECT (at - 1) / cardinality(build.fields) AS position, array_agg(cell ORDER BY at) AS raw
              FROM unnest(cells) WITH ORDINALITY c(cell, at) GROUP BY 1) r
        LEFT JOIN unnest(blocks) WITH ORDINALITY b(value, at) ON b.at = position + 1
    )
    SELECT (SELECT string_agg(array_to_string(norm, E'\x1f', ''), E'\x1e' ORDER BY position) FROM listed),
           array_agg(position), array_agg(other)
    INTO norms, rows, others
    FROM listed, LATERAL (
        -- What _neighbours does for one record. Inlined, it starts once for the whole list, at a third of the cost.
        SELECT other FROM pgmatch._ranked(p, '{}', norm, block, reference, false)
        UNION ALL SELECT unnest(pgmatch._sharers(build, norm, block, ARRAY[reference], p.k)) WHERE build.forcing <> '{}') n;
END $$;

-- The verdict on each of `count` rows, in order, from their scored pairs with the reference. With `every`, a row has
-- one for each plausible reference row.
CREATE OR REPLACE FUNCTION pgmatch._work_verdicts(
    matcher_id integer, count integer, rows bigint[], others bigint[], scores real[], linked boolean[], every boolean
) RETURNS TABLE (
    place integer, outcome text, reference_id text, probability real, runners_up text[], runner_up_probabilities real[]
)
LANGUAGE plpgsql STABLE @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id);
    RETURN QUERY
    SELECT listed.place, v.* FROM generate_series(0, count - 1) listed(place)
    LEFT JOIN (
        SELECT p.place, array_agg(id ORDER BY p.score DESC, record) AS ids,
               array_agg(p.score ORDER BY p.score DESC, record) AS ranked, min(id) FILTER (WHERE p.accepted) AS chosen
        FROM unnest(rows, others, scores, linked) p(place, record, score, accepted)
        JOIN members m USING (record) LEFT JOIN aliases a USING (record), coalesce(a.listing, m.key) id
        GROUP BY p.place) fitting USING (place),
    (SELECT s.* FROM pgmatch._matcher m JOIN pgmatch._model t ON (t.matcher, t.version) = (m.id, m.model),
                     pgmatch._verdict_settings(m.options, t.threshold) s WHERE m.id = matcher_id LIMIT 1) s,
    LATERAL (
        SELECT * FROM pgmatch._verdict(fitting.ids, fitting.ranked, fitting.chosen, s.threshold, s.shared)
        WHERE NOT every
        UNION ALL
        SELECT *, NULL, NULL FROM pgmatch._plausible(fitting.ids, fitting.ranked, s.threshold) WHERE every) v
    ORDER BY listed.place, v.probability DESC, v.reference_id;
END $$;
