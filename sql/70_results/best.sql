-- The best reference row for each other row, and for each account of several rows.

-- The one rule for an outcome. `ids` and `scores` are the reference rows that fit, best first, and `linked` is the one
-- that was accepted, if any. It is no match while another has nearly its odds. `shared` scores are parts of one
-- probability, so together they can say that the row is in the reference when none says where. One that
-- has half the threshold is in doubt, and the worker gives an exact name at least that.
CREATE OR REPLACE FUNCTION pgmatch._verdict(ids text[], scores real[], linked text, threshold real, shared boolean)
RETURNS TABLE (outcome text, reference_id text, probability real, runners_up text[], runner_up_probabilities real[])
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT o.outcome, CASE WHEN o.outcome = 'match' THEN linked END, coalesce(own, scores[1]),
           coalesce((CASE o.outcome WHEN 'match' THEN ids[:at - 1] || ids[at + 1:] ELSE ids END)[:most], '{}'),
           coalesce((CASE o.outcome WHEN 'match' THEN scores[:at - 1] || scores[at + 1:] ELSE scores END)[:most], '{}')
    FROM (SELECT array_position(ids, linked), pgmatch._limit('runners_up')) p(at, most),
    LATERAL (SELECT scores[at], scores[CASE at WHEN 1 THEN 2 ELSE 1 END]) s(own, rival),
    LATERAL (SELECT CASE
        WHEN at IS NOT NULL THEN CASE
            WHEN 1.5 * least(own, rival) * (1 - greatest(own, rival)) >= greatest(own, rival) * (1 - least(own, rival))
                 AND rival IS NOT NULL THEN 'ambiguous' ELSE 'match' END
        WHEN scores[2] >= threshold OR shared AND scores[1] < threshold
             -- Namesakes tie, and score little if the name is common enough to be a third person's too.
             AND (scores[1] - scores[2] < 1e-6 OR (SELECT sum(score) FROM unnest(scores) score) >= threshold) THEN 'ambiguous'
        WHEN shared AND scores[1] < threshold AND scores[1] >= least(0.25, threshold / 2)::real THEN 'ambiguous'
        ELSE 'no match' END) o(outcome)
$$;

CREATE OR REPLACE FUNCTION pgmatch._verdict_settings(options jsonb, model_threshold real)
RETURNS TABLE (threshold real, shared boolean)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(pgmatch._chosen_threshold(options)::real, model_threshold),
           coalesce(options ->> 'method', 'model') = 'model' AND NOT options @> '{"rank_features": false}'
$$;

-- The same for every plausible reference row: a row for each, or one that says there is none.
CREATE OR REPLACE FUNCTION pgmatch._plausible(ids text[], scores real[], threshold real)
RETURNS TABLE (outcome text, reference_id text, probability real)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN score >= threshold THEN 'match' ELSE 'possible' END, id, score
    FROM unnest(ids, scores) fitting(id, score) WHERE score >= least(threshold, 0.1)
    UNION ALL
    SELECT 'no match', NULL, scores[1] WHERE (scores[1] >= least(threshold, 0.1)) IS NOT TRUE
$$;

-- The FROM clause that gives each row `m` outside the reference the `settings`, and what was `found` for it.
-- A row's reference rows are those that it has an edge to, and the one in its entity, which other rows may have led to.
-- Aliases go by their listing.
CREATE OR REPLACE FUNCTION pgmatch._fitting_sql(matcher_id integer, reference smallint) RETURNS text
LANGUAGE sql IMMUTABLE AS $sql$
    SELECT format($$
        (SELECT s.* FROM pgmatch._matcher o JOIN pgmatch._model t ON (t.matcher, t.version) = (o.id, o.model),
                         pgmatch._verdict_settings(o.options, t.threshold) s WHERE o.id = %1$s LIMIT 1) settings,
        members m, LATERAL (
            SELECT array_agg(id ORDER BY score DESC, record) AS ids,
                   array_agg(score ORDER BY score DESC, record) AS scores,
                   min(id) FILTER (WHERE entity = m.entity) AS linked
            FROM (
                SELECT r.record, coalesce((SELECT listing FROM aliases WHERE record = r.record), r.key) AS id, r.entity,
                       CASE WHEN d.same THEN 1 ELSE coalesce(max(near.score), m.score) END AS score
                FROM (SELECT right_record, score FROM edges WHERE left_record = m.record
                      UNION ALL SELECT left_record, score FROM edges WHERE right_record = m.record
                      UNION ALL SELECT record, NULL FROM members
                                WHERE m.size > 1 AND entity = m.entity AND source = %2$s
                      OFFSET 0) near(record, score)
                CROSS JOIN LATERAL (SELECT * FROM members WHERE record = near.record AND source = %2$s OFFSET 0) r
                LEFT JOIN decisions d ON d.binding AND (d.left_source, d.left_key, d.right_source, d.right_key) = (
                    least(m.source, r.source), CASE WHEN m.source < r.source THEN m.key ELSE r.key END,
                    greatest(m.source, r.source), CASE WHEN m.source < r.source THEN r.key ELSE m.key END)
                WHERE d.same IS NOT FALSE GROUP BY r.record, r.key, r.entity, d.same) fitting
            WHERE score >= 0.02 OR entity = m.entity) found $$, matcher_id, reference)
$sql$;

CREATE OR REPLACE FUNCTION pgmatch._reference_views(matcher_id integer, source_names text)
RETURNS TABLE (suffix text, comment text, query text)
LANGUAGE sql STABLE AS $views$
    SELECT v.suffix, v.comment, format(
        v.query, source_names, reference, pgmatch._fitting_sql(matcher_id, reference),
        pgmatch._unseen_rows('source <> ' || reference))
    FROM pgmatch._reference(matcher_id) reference, (VALUES
        ('best', 'The best reference row for each row of the other sources, and the runners-up.', $$
            SELECT %1$s[m.source] AS source, m.key AS id, v.*
            FROM %3$s, pgmatch._verdict(found.ids, found.scores, found.linked, settings.threshold, settings.shared) v
            WHERE m.source <> %2$s
            UNION ALL
            SELECT %1$s[source], key, 'pending', NULL, NULL, '{}', '{}' %4$s $$),
        ('all', 'Every plausible reference row for each row of the other sources.', $$
            SELECT %1$s[m.source] AS source, m.key AS id, v.*
            FROM %3$s, pgmatch._plausible(found.ids, found.scores, settings.threshold) v
            WHERE m.source <> %2$s
            UNION ALL
            SELECT %1$s[source], key, 'pending', NULL, NULL %4$s $$),
        ('aliases', 'The reference''s rows, each with the reference_id and the row that stand for it.', $$
            SELECT m.key AS id, coalesce(a.listing, m.key) AS reference_id, coalesce(main.key, m.key) AS main_id
            FROM members m LEFT JOIN aliases a ON a.record = m.record LEFT JOIN members main ON main.record = a.main
            WHERE m.source = %2$s $$)
    ) v(suffix, comment, query)
    WHERE reference IS NOT NULL AND (v.suffix <> 'aliases' OR pgmatch._has_aliases(matcher_id))
$views$;

-- An account's score for a reference row is the mean of its names' scores, each weighted by count / (1.05 - score), so
-- that a near-perfect name counts twenty times a name that does not fit. The arrays have an element for each name,
-- with no id, and one for each reference row that fits a name. A missing or negative count is none.
CREATE OR REPLACE FUNCTION pgmatch._by_account(name text, accounts text[], counts float8[], ids text[], scores real[])
RETURNS TABLE (
    account text, names bigint, outcome text, reference_id text, probability real, runners_up text[],
    runner_up_probabilities real[]
)
LANGUAGE sql STABLE AS $$
    WITH given AS (
        SELECT account, greatest(count, 0) AS count, id, score
        FROM unnest(accounts, counts, ids, scores) g(account, count, id, score) WHERE account IS NOT NULL
    ), totals AS (
        SELECT account, count(*) AS names, sum(count) AS total FROM given WHERE id IS NULL GROUP BY account
    ), combined AS (
        SELECT account, id,
               (sum(count * score / (1.05 - score))
                   / (sum(count / (1.05 - score)) + (total - sum(count)) / 1.05))::real AS score
        FROM given JOIN totals USING (account) WHERE id IS NOT NULL AND count > 0 GROUP BY account, id, total
    ), ranked AS (
        SELECT account, array_agg(id ORDER BY score DESC, id) AS ids, array_agg(score ORDER BY score DESC, id) AS scores
        FROM combined GROUP BY account
    )
    SELECT account, t.names, v.*
    FROM totals t LEFT JOIN ranked r USING (account), pgmatch._verdict_settings(
             (SELECT m.options FROM pgmatch.status m WHERE m.name = _by_account.name),
             (SELECT m.threshold FROM pgmatch.models m WHERE matcher = name AND active)) s,
         pgmatch._verdict(r.ids, r.scores, CASE WHEN r.scores[1] >= s.threshold THEN r.ids[1] END, s.threshold, s.shared) v
$$;

-- The table is read with the caller's rights. With no count column, each row counts once.
CREATE OR REPLACE FUNCTION pgmatch.best_by_account(
    name text, account_column text, count_column text DEFAULT NULL, source text DEFAULT NULL
) RETURNS TABLE (
    account text, names bigint, outcome text, reference_id text, probability real, runners_up text[],
    runner_up_probabilities real[]
)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' SET TimeZone = 'UTC' AS $$
DECLARE
    list record;
BEGIN
    PERFORM pgmatch._check_reference(name);
    SELECT * INTO list FROM pgmatch.sources s
    WHERE s.matcher = name AND NOT s.options @> '{"reference": true}' AND coalesce(s.source = best_by_account.source, true)
    ORDER BY s.position LIMIT 1;
    IF NOT FOUND THEN
        PERFORM pgmatch._fail('undefined_object', format('matcher %L has no such source beside its reference', name),
            'The view pgmatch.sources lists them, and pgmatch.add_source adds one.');
    END IF;
    PERFORM pgmatch._check_columns(list.relation, ARRAY[account_column] || array_remove(ARRAY[count_column], NULL));
    RETURN QUERY EXECUTE format($sql$
        SELECT a.* FROM (
            SELECT array_agg(t.account) AS accounts, array_agg(t.count) AS counts, array_agg(f.id) AS ids,
                   array_agg(f.score) AS scores
            FROM (SELECT (%s)::text AS id, %I::text AS account, %s::float8 AS count FROM %s) t
            JOIN pgmatch.%I b ON b.source = $2 AND b.id = t.id AND b.outcome <> 'pending',
            LATERAL (SELECT NULL, NULL UNION ALL SELECT b.reference_id, b.probability WHERE b.outcome = 'match'
                     UNION ALL SELECT * FROM unnest(b.runners_up, b.runner_up_probabilities)) f(id, score)) flat,
            pgmatch._by_account($1, flat.accounts, flat.counts, flat.ids, flat.scores) a
        $sql$, list.id_expression, account_column, coalesce(quote_ident(count_column), '1'), list.relation, name || '_best')
    USING name, list.source;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._check_reference(name text) RETURNS void
LANGUAGE plpgsql STABLE @as_owner@ AS $$
BEGIN
    IF pgmatch._reference((pgmatch._open(name, 'read')).id) IS NULL THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', format('matcher %L has no reference', name),
            'Make one with "pgmatch match LIST REFERENCE --name NAME", or give a source the option {"reference": true}.');
    END IF;
END $$;
