-- What the worker reads. Results are a few long arrays and not many rows, which is far quicker to move.
-- Where `ids` is NULL, a function covers the whole build. A subquery hides a long array from the planner, which would
-- take longer to weigh its elements than the index takes to find them.

-- The build and model that a run is making, or else those in use.
CREATE OR REPLACE FUNCTION pgmatch._work_setup(matcher_id integer, of_run boolean) RETURNS jsonb
LANGUAGE sql STABLE @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'read');
    SELECT jsonb_build_object(
        'id', m.id, 'name', m.name, 'options', m.options, 'build', b.number, 'fields', b.fields, 'kinds', b.kinds,
        'roles', b.roles, 'schema', pgmatch._schema(m.id, b.number), 'run', r.id, 'action', r.action,
        'outdated', pgmatch._outdated(m.id, b.number, v.version),
        'loaded', m.model IS NOT NULL, 'version', v.version, 'trained_at', v.trained_at,
        'threshold', pgmatch._chosen_threshold(m.options), 'silent', r.silent, 'reference', pgmatch._reference(m.id),
        'vectors', b.vectors, 'embedding_model', b.embedding_model, 'forcing', b.forcing, 'forbidding', b.forbidding,
        'sources', s.numbers, 'duplicate_free', coalesce(s.free, '{}'))
    FROM pgmatch._matcher m
    CROSS JOIN LATERAL (
        SELECT array_agg(number ORDER BY number) AS numbers,
               array_agg(number) FILTER (WHERE pgmatch._declared_free(m.options, number, options)) AS free
        FROM pgmatch._source WHERE matcher = m.id) s
    LEFT JOIN pgmatch._run r ON r.matcher = m.id AND of_run
    LEFT JOIN pgmatch._build b ON (b.matcher, b.number) = (m.id, coalesce(r.build, m.build))
    LEFT JOIN pgmatch._model v ON (v.matcher, v.version) = (m.id, CASE WHEN of_run THEN r.model ELSE m.model END)
    WHERE m.id = matcher_id
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_model(matcher_id integer, wanted integer)
RETURNS TABLE (settings json, booster bytea, counts bytea)
LANGUAGE sql STABLE @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'read');
    SELECT settings, booster, counts FROM pgmatch._model WHERE (matcher, version) = (matcher_id, wanted)
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_ids(
    matcher_id integer, build integer, first_id bigint, last_id bigint, but_source smallint
) RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN pgmatch._ids_between(first_id, last_id, but_source);
END $$;

-- `norms` has a record separator between records and a unit separator between fields. `ids` come in order.
CREATE OR REPLACE FUNCTION pgmatch._work_records(
    matcher_id integer, build integer, ids bigint[], OUT sources bigint[], OUT norms text
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off SET enable_bitmapscan = off AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id, build);
    SELECT array_agg(source), string_agg(array_to_string(norm, E'\x1f', ''), E'\x1e')
    INTO sources, norms
    FROM (SELECT id, source, norm FROM records WHERE id = ANY ((SELECT ids)::bigint[]) ORDER BY id) r;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_channels(matcher_id integer, build integer) RETURNS TABLE (name text, mask integer)
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN QUERY SELECT c, pgmatch._channel_bit(c)::integer
        FROM unnest(pgmatch._texts(pgmatch._describe_plan() -> 'channels')) c;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_candidates(
    matcher_id integer, build integer, ids bigint[], OUT lefts bigint[], OUT rights bigint[], OUT channels bigint[]
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id, build);
    SELECT array_agg(record), array_agg(other), array_agg(channel) INTO lefts, rights, channels
    FROM pgmatch._candidates_of(matcher_id, ids);
END $$;

-- The candidates of these records in their own sources, which a link does not otherwise seek.
CREATE OR REPLACE FUNCTION pgmatch._work_own_candidates(
    matcher_id integer, build integer, ids bigint[], OUT lefts bigint[], OUT rights bigint[]
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id, build);
    SELECT array_agg(c.record), array_agg(c.other) INTO lefts, rights
    FROM pgmatch._by_source(ids) s, pgmatch._candidates(s.ids, ARRAY[s.source]) c;
END $$;

-- The stored edges among these records.
CREATE OR REPLACE FUNCTION pgmatch._work_edges(
    matcher_id integer, ids bigint[], with_extras boolean, OUT lefts bigint[], OUT rights bigint[], OUT scores real[]
)
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id);
    SELECT array_agg(left_record), array_agg(right_record), array_agg(score) INTO lefts, rights, scores
    FROM edges WHERE (ids IS NULL OR left_record = ANY (ids) AND right_record + 0 = ANY (ids)) AND (with_extras OR NOT extra);
END $$;

-- Each record with the entity that readers see for it now.
CREATE OR REPLACE FUNCTION pgmatch._work_members(
    matcher_id integer, build integer, ids bigint[], OUT found_ids bigint[], OUT sources bigint[], OUT entities bigint[]
)
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET enable_seqscan = off SET work_mem = '64MB' AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id, build);
    SELECT array_agg(r.id), array_agg(r.source), array_agg(coalesce(m.entity, pgmatch._first_entity(r.id, d.entity)))
    INTO found_ids, sources, entities
    FROM records r LEFT JOIN members m ON m.record = r.id LEFT JOIN departed d ON d.record = r.id
    WHERE ids IS NULL OR r.id = ANY ((SELECT ids)::bigint[]);
END $$;

-- The decisions and labels among these records. A run's records have no members yet, so it goes by their own keys.
-- What is said of an alias is said of its listing.
CREATE OR REPLACE FUNCTION pgmatch._work_decisions(matcher_id integer, build integer, ids bigint[])
RETURNS TABLE (left_record bigint, right_record bigint, same boolean, binding boolean, is_label boolean, teaches boolean)
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET enable_mergejoin = off AS $$
DECLARE
    listed bigint[];
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id, build);
    IF EXISTS (SELECT FROM decisions) THEN
        listed := ids || ARRAY(SELECT record FROM aliases WHERE main = ANY (ids) AND main <> record);
        RETURN QUERY
        WITH keyed AS NOT MATERIALIZED (
            SELECT coalesce((SELECT main FROM aliases WHERE record = id), id) AS id, source, key FROM (
                SELECT id, source, key FROM records WHERE ids IS NULL
                UNION ALL SELECT record, source, key FROM members WHERE ids IS NOT NULL AND record = ANY (listed)) own)
        SELECT least(a.id, b.id), greatest(a.id, b.id), d.same, d.binding, d.origin = 'label',
               d.origin <> 'merge'
        FROM decisions d
        JOIN keyed a ON (a.source, a.key) = (d.left_source, d.left_key)
        JOIN keyed b ON (b.source, b.key) = (d.right_source, d.right_key)
        WHERE a.id <> b.id
        ORDER BY 1, 2, 3;
    END IF;
END $$;

-- How each pair agrees, field by field, as the quick score sees it; and the weights that it starts from.
CREATE OR REPLACE FUNCTION pgmatch._work_agreements(
    matcher_id integer, build integer, lefts bigint[], rights bigint[], OUT levels bigint[], OUT prior real[]
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
DECLARE
    kinds text[] := (SELECT b.kinds FROM pgmatch._build b WHERE (matcher, number) = (matcher_id, build));
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    prior := pgmatch._prior_weights(kinds);
    levels := ARRAY(
        SELECT pgmatch._agreement(kinds[i], a.norm[i], b.norm[i], b.norm)
        FROM unnest(lefts, rights) WITH ORDINALITY p(left_id, right_id, position)
        JOIN records a ON a.id = left_id JOIN records b ON b.id = right_id, generate_subscripts(kinds, 1) i
        ORDER BY position, i);
END $$;

-- For callers that name a matcher and rows as a user does.
CREATE OR REPLACE FUNCTION pgmatch._work_find(name text) RETURNS integer
LANGUAGE sql @as_owner@ AS $$ SELECT (pgmatch._open(name, 'read')).id $$;

CREATE OR REPLACE FUNCTION pgmatch._work_record_ids(name text, source_name text, side integer, ids text[])
RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    origin pgmatch._source := pgmatch._source_named(pgmatch._open(name, 'read'), source_name, side);
    found_ids bigint[] := ARRAY(
        SELECT m.record FROM unnest(pgmatch._stored_ids(origin, ids)) WITH ORDINALITY k(key, position)
        LEFT JOIN members m ON (m.source, m.key) = (origin.number, k.key) ORDER BY position);
BEGIN
    IF array_position(found_ids, NULL) IS NOT NULL THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state',
            format('row %L has not been matched yet', ids[array_position(found_ids, NULL)]),
            'Run "pgmatch worker --once" first.');
    END IF;
    RETURN found_ids;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_row_ids(matcher_id integer, ids bigint[]) RETURNS TABLE (source text, id text)
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id);
    RETURN QUERY
    SELECT s.name, m.key FROM unnest(ids) WITH ORDINALITY r(record, position) JOIN members m USING (record)
    JOIN pgmatch._source s ON (s.matcher, s.number) = (matcher_id, m.source) ORDER BY position;
END $$;
