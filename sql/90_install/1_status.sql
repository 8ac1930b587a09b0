-- The views over all matchers. Each shows a role only the matchers that it may read.

-- The sources that should have triggers now.
CREATE OR REPLACE FUNCTION pgmatch._watched_sources(of_matcher pgmatch._matcher) RETURNS SETOF pgmatch._source
LANGUAGE sql STABLE AS $$
    SELECT s.* FROM pgmatch._sources_and_related() stored, pgmatch._as_it_is_now(stored) s
    WHERE stored.matcher = of_matcher.id AND NOT of_matcher.paused AND stored.signature IS NOT NULL
        AND stored.problem IS NULL
$$;

-- One figure at a time, so that a query pays only for the columns that it selects.
CREATE OR REPLACE FUNCTION pgmatch._figure(name text, figure text) RETURNS jsonb
LANGUAGE plpgsql STABLE @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE m.name = _figure.name);
BEGIN
    PERFORM pgmatch._admit(matcher_row.id, 'read');
    PERFORM pgmatch._enter(matcher_row.id, matcher_row.build);
    CASE figure
        WHEN 'records' THEN RETURN to_jsonb((SELECT count(*) FROM members));
        WHEN 'entities' THEN RETURN to_jsonb((SELECT count(*) FROM members WHERE root));
        WHEN 'unsure' THEN RETURN to_jsonb(pgmatch._unsure_pairs());
        WHEN 'pending' THEN RETURN to_jsonb(
            (SELECT count(*) FROM queue WHERE attempts < pgmatch._limit('attempts'))
            + (SELECT count(*) FROM part_changes)
            + (SELECT count(*) FROM pgmatch._run WHERE matcher = matcher_row.id)
            + (SELECT count(*) FROM (
                   SELECT action FROM pgmatch._request WHERE matcher = matcher_row.id
                   UNION SELECT 'reconcile' FROM pgmatch._watched_sources(matcher_row) s
                   WHERE s.signature NOT IN ('', pgmatch._signature(s))) due));
        WHEN 'oldest' THEN RETURN to_jsonb(least(
            (SELECT min(queued_at) FROM queue WHERE attempts < pgmatch._limit('attempts')),
            (SELECT min(queued_at) FROM part_changes),
            (SELECT min(asked_at) FROM pgmatch._request WHERE matcher = matcher_row.id AND action = 'reconcile')));
        WHEN 'misses_writes' THEN RETURN to_jsonb(
            EXISTS (SELECT FROM pgmatch._watched_sources(matcher_row) s WHERE pgmatch._misses_writes(s)));
        WHEN 'trouble' THEN RETURN to_jsonb(coalesce(
            (SELECT min(pgmatch._trigger_trouble(matcher_row.name, s)) FROM pgmatch._watched_sources(matcher_row) s),
            (SELECT format('the trigger met a fault of its own (SQLSTATE %s) at %s UTC, and let that write through '
                           'unguarded; it is still matched', f.sqlstate,
                               to_char(f.happened_at, 'YYYY-MM-DD HH24:MI:SS'))
             FROM pgmatch._fallback f WHERE f.matcher = matcher_row.id AND f.happened_at > now() - interval '1 hour'
             ORDER BY f.happened_at DESC LIMIT 1)));
        WHEN 'step' THEN RETURN to_jsonb(pgmatch._current_step(matcher_row.id));
        WHEN 'rebuilding' THEN RETURN to_jsonb(
            pgmatch._current_step(matcher_row.id) IS NOT NULL
                OR pgmatch._outdated(matcher_row.id, matcher_row.build, matcher_row.model));
        WHEN 'parked' THEN RETURN (
            SELECT coalesce(jsonb_agg(jsonb_build_object('source', s.name, 'id', q.key, 'error', q.error)), '[]')
            FROM queue q JOIN pgmatch._source s ON (s.matcher, s.number) = (matcher_row.id, q.source)
            WHERE attempts >= pgmatch._limit('attempts'));
        WHEN 'plan' THEN
            IF matcher_row.build IS NOT NULL THEN
                RETURN pgmatch._describe_plan();
            END IF;
            RETURN NULL;
    END CASE;
END $$;

CREATE OR REPLACE VIEW pgmatch.status WITH (security_barrier) AS
SELECT m.name,
       CASE WHEN m.paused OR trouble.problem IS NOT NULL THEN 'paused'
            WHEN m.problem IS NOT NULL THEN 'failed'
            WHEN pgmatch._figure(m.name, 'misses_writes')::boolean THEN 'stale'
            WHEN m.model IS NULL
                OR EXISTS (SELECT FROM pgmatch._run WHERE (matcher, action) = (m.id, 'golden')) THEN 'loading'
            WHEN pgmatch._figure(m.name, 'rebuilding')::boolean THEN 'rebuilding'
            ELSE 'ready' END AS state,
       pgmatch._figure(m.name, 'records')::bigint AS records,
       pgmatch._figure(m.name, 'entities')::bigint AS entities,
       pgmatch._figure(m.name, 'pending')::bigint AS pending,
       coalesce(statement_timestamp() - (pgmatch._figure(m.name, 'oldest') #>> '{}')::timestamptz, '0') AS lag,
       jsonb_array_length(pgmatch._figure(m.name, 'parked')) AS failures,
       pgmatch._figure(m.name, 'unsure')::bigint AS unsure_pairs,
       m.model,
       (v.summary -> 'unsure')::boolean AS model_unsure,
       m.guard,
       coalesce(trouble.problem, m.problem, pgmatch._figure(m.name, 'trouble') #>> '{}') AS problem,
       pgmatch._figure(m.name, 'step') #>> '{}' AS step,
       pgmatch._figure(m.name, 'parked') AS parked,
       pgmatch._figure(m.name, 'plan') AS plan,
       (SELECT max(seen_at) FROM pgmatch._worker) AS worker_seen_at,
       pgmatch._worker_running() AS worker_running,
       m.created_at,
       m.options
FROM pgmatch._matcher m
LEFT JOIN pgmatch._model v ON (v.matcher, v.version) = (m.id, m.model)
LEFT JOIN LATERAL (SELECT min(problem) AS problem FROM pgmatch._table WHERE matcher = m.id) trouble ON true
WHERE pgmatch._may(m.name, 'read') OR pgmatch._may(NULL, 'work');
COMMENT ON VIEW pgmatch.status IS 'One row per matcher: its state, its size, and how current it is.';

CREATE OR REPLACE VIEW pgmatch.sources WITH (security_barrier) AS
SELECT m.name AS matcher, s.name AS source, s.number::integer AS position, s.relation, s.key_columns,
       to_regclass(format('pgmatch.%I', pgmatch._entities_view(m.name, s))) AS entities_view, s.options,
       pgmatch._key_sql(s, jsonb_object(s.key_columns, s.key_columns), '') AS id_expression
FROM pgmatch._matcher m JOIN pgmatch._source s ON s.matcher = m.id
WHERE pgmatch._may(m.name, 'read');
COMMENT ON VIEW pgmatch.sources IS 'The tables of each matcher.';

CREATE OR REPLACE VIEW pgmatch.related WITH (security_barrier) AS
SELECT m.name AS matcher, s.name AS source, r.name AS related, r.relation, r.key_columns AS related_columns,
       pgmatch._texts(s.links -> r.number::text) AS source_columns, r.several, r.options
FROM pgmatch._matcher m JOIN pgmatch._related r ON r.matcher = m.id
JOIN pgmatch._source s ON (s.matcher, s.number) = (m.id, r.serves)
WHERE pgmatch._may(m.name, 'read');
COMMENT ON VIEW pgmatch.related IS 'The child and parent tables of each source, and the columns that join them.';

CREATE OR REPLACE VIEW pgmatch.fields WITH (security_barrier) AS
SELECT m.name AS matcher, f.name AS field, f.position::integer, f.kind, s.name AS source,
       c.name AS column_name, b.styles -> s.number::text ->> (f.position::integer - 1) AS style,
       CASE WHEN t.serves IS NOT NULL THEN t.name END AS related
FROM pgmatch._matcher m JOIN pgmatch._source s ON s.matcher = m.id
JOIN pgmatch._table t ON t.matcher = m.id AND s.number IN (t.number, t.serves)
JOIN pgmatch._build b ON b.matcher = m.id
    AND b.number = (SELECT max(number) FROM pgmatch._build WHERE matcher = m.id),
unnest(b.fields, b.kinds) WITH ORDINALITY f(name, kind, position),
    jsonb_array_elements_text(t.columns -> f.name) c(name)
WHERE pgmatch._may(m.name, 'read');
COMMENT ON VIEW pgmatch.fields IS 'What each matcher compares: each field, its kind, and its columns in each source.';

CREATE OR REPLACE VIEW pgmatch.models WITH (security_barrier) AS
SELECT m.name AS matcher, v.version, v.version IS NOT DISTINCT FROM m.model AS active, v.trained_at, v.threshold,
       v.summary, v.format = pgmatch._model_format() AS usable
FROM pgmatch._matcher m JOIN pgmatch._model v ON v.matcher = m.id
WHERE pgmatch._may(m.name, 'read');
COMMENT ON VIEW pgmatch.models IS 'The stored models of each matcher. pgmatch.use_model goes back to one.';
