-- Finding the rows most like a record that is not stored. It serves `search` and the guard.
--
-- A function plans its queries again whenever the search_path differs, as it does from one matcher to the next, and
-- that costs several times as much as running them. But PL/pgSQL keeps a set of plans for each type of a polymorphic
-- argument. So the costly functions take `plans_for`, which they never read, and are given a null of the row type of
-- the matcher's queue.

-- What a pending row is found by: its keys, and the values that force a match.
CREATE OR REPLACE FUNCTION pgmatch._probe_keys(build pgmatch._build, norm text[], block bigint, plans_for anyelement)
RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    keys constant bigint[] := pgmatch._record_keys(norm, block, plans_for);
BEGIN
    IF build.forcing = '{}' THEN
        RETURN keys;
    END IF;
    RETURN keys || ARRAY(SELECT pgmatch._codes(build.forcing, norm, block));
END $$;

-- The indexed records and the pending rows that are most like the probe, as they were when they were stored. A row can
-- come twice. Pending rows are found by `probe_keys`, so NULL leaves the queue unread.
CREATE OR REPLACE FUNCTION pgmatch._lookalikes(
    in_use pgmatch._build, probe text[], probe_block bigint, probe_keys bigint[], targets smallint[], k integer,
    partial boolean, plans_for anyelement
) RETURNS TABLE (source smallint, key text, first_id bigint, digest bigint, score real)
LANGUAGE plpgsql ROWS 20 AS $$
#variable_conflict use_column
DECLARE
    sharers bigint[];
    recent bigint[];
BEGIN
    IF in_use.forcing <> '{}' THEN
        sharers := pgmatch._sharers(in_use, probe, probe_block, targets, k);
    END IF;
    RETURN QUERY
    SELECT r.source, r.key, r.id, r.digest, pgmatch._quick_score(in_use, probe, r.norm)
    FROM (SELECT other FROM pgmatch._neighbours(probe, probe_block, targets, k, partial, plans_for)
          UNION ALL SELECT unnest(sharers)) n JOIN records r ON r.id = n.other;
    IF probe_keys IS NOT NULL THEN
        SELECT array_agg(id) INTO recent FROM (
            SELECT id FROM queue
            WHERE keys && probe_keys AND keys IS NOT NULL AND block = probe_block AND build = in_use.number
              AND source + 0 = ANY (targets)
            ORDER BY id + 0 DESC LIMIT 300) sharing;
    END IF;
    IF recent IS NOT NULL THEN
        RETURN QUERY
        SELECT q.source, q.key, q.first_id, version.digest, pgmatch._quick_score(in_use, probe, version.norm) FROM (
            SELECT source, key, min(id) AS first_id, max(id) AS last_id FROM queue WHERE id = ANY (recent)
            GROUP BY source, key
            ORDER BY sum((SELECT count(*) FROM unnest(keys) shared WHERE shared = ANY (probe_keys))) DESC, 3
            LIMIT k) q,
        -- An entry has only the keys that the row's earlier ones lack, so the row is scored by its last, if guarded.
        LATERAL (
            SELECT digest, norm FROM (SELECT * FROM queue e WHERE (e.key, e.source) = (q.key, q.source)
                                      ORDER BY e.id DESC LIMIT 1) last
            WHERE (build, block) = (in_use.number, probe_block)
            UNION ALL SELECT digest, norm FROM queue WHERE id = q.last_id LIMIT 1) version;
    END IF;
END $$;

-- Whether all the files that the build was read from are still there. A lone table's is known without a query.
CREATE OR REPLACE FUNCTION pgmatch._files_are_kept(build pgmatch._build, source pgmatch._source) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT build.files = ARRAY[pg_relation_filenode(source.relation)] OR build.files <@ pgmatch._files(build.matcher)
$$;

-- The scores of some lookalikes of one source as their rows are now: a deleted row drops out, and a changed one is
-- scored again. The queue tells of most changes. After a TRUNCATE, a rewrite or a pause only the table can, and where
-- a write would have to go through a reader or a view, it is given the benefit of the doubt.
CREATE OR REPLACE FUNCTION pgmatch._present_scores(
    in_use pgmatch._build, paused boolean, probe text[], probe_block bigint, of_source smallint, hit_keys text[],
    digests bigint[], scores real[], in_a_write boolean
) RETURNS TABLE (key text, score real)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    origin pgmatch._source;
BEGIN
    SELECT * INTO origin FROM pgmatch._source WHERE (matcher, number) = (in_use.matcher, of_source);
    PERFORM pgmatch._refuse_unapproved_policies(origin);
    IF paused OR NOT pgmatch._files_are_kept(in_use, origin) THEN
        IF in_a_write AND (pgmatch._route(origin.relation) IS DISTINCT FROM 'direct'
                           OR NOT pgmatch._takes_triggers(origin.relation)) THEN
            RETURN;
        ELSIF pgmatch._can_query(origin.relation) THEN
            RETURN QUERY
            SELECT r.key, pgmatch._quick_score(in_use, probe, pgmatch._normalise_record(in_use, of_source, r.raw))
            FROM pgmatch._rows_in_table(origin, in_use.fields, hit_keys) r
            WHERE r.block = probe_block AND r.key = r.asked;
            RETURN;
        END IF;
    END IF;
    IF origin.links <> '{}' AND pgmatch._completes(in_use, origin) THEN
        RETURN QUERY
        SELECT r.key, pgmatch._quick_score(in_use, probe, pgmatch._normalise_record(in_use, of_source, r.raw))
        FROM pgmatch._present_rows(in_use, origin, ARRAY(SELECT DISTINCT unnest(hit_keys))) r
        WHERE r.block = probe_block;
        RETURN;
    END IF;
    RETURN QUERY
    SELECT h.key, max(CASE
        WHEN q.gone IS NULL OR q.digest = h.digest THEN h.score
        ELSE pgmatch._quick_score(in_use, probe, pgmatch._normalise_record(in_use, of_source, q.raw)) END)
    FROM unnest(hit_keys, digests, scores) h(key, digest, score)
    LEFT JOIN LATERAL pgmatch._last_entry(in_use, of_source, h.key) q ON true
    WHERE q.gone IS NULL OR q.block = probe_block GROUP BY h.key;
END $$;

-- Each lookalike once, with its score as the row is now. `probe_keys` is NULL if no change is pending.
CREATE OR REPLACE FUNCTION pgmatch._search_hits(
    in_use pgmatch._build, paused boolean, probe text[], probe_block bigint, probe_keys bigint[], targets smallint[],
    k integer
) RETURNS TABLE (source smallint, key text, first_id bigint, score real)
LANGUAGE plpgsql ROWS 20 AS $$
BEGIN
    IF probe_keys IS NULL THEN
        RETURN QUERY
        SELECT DISTINCT h.source, h.key, h.first_id, h.score
        FROM pgmatch._lookalikes(in_use, probe, probe_block, NULL, targets, k, true, NULL::queue) h;
        RETURN;
    END IF;
    RETURN QUERY
    WITH stored AS MATERIALIZED (
        SELECT * FROM pgmatch._lookalikes(in_use, probe, probe_block, probe_keys, targets, k, true, NULL::queue))
    SELECT g.source, p.key, (SELECT min(h.first_id) FROM stored h WHERE (h.source, h.key) = (g.source, p.key)), p.score
    FROM (SELECT h.source, array_agg(h.key) AS keys, array_agg(h.digest) AS digests, array_agg(h.score) AS scores
          FROM stored h GROUP BY h.source) g,
         pgmatch._present_scores(in_use, paused, probe, probe_block, g.source, g.keys, g.digests, g.scores, false) p;
END $$;

CREATE OR REPLACE FUNCTION pgmatch.search(name text, record jsonb, k integer DEFAULT 10)
RETURNS TABLE (source text, id text, entity_id bigint, score real)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'read');
    sources constant pgmatch._source[] := ARRAY(
        SELECT s FROM pgmatch._source s WHERE matcher = matcher_row.id ORDER BY number);
    first constant pgmatch._source := sources[1];
    build pgmatch._build := pgmatch._build_numbered(matcher_row.id, matcher_row.build);
    block_by text := first.options ->> 'block_by';
    reading pgmatch._build := build;
    given jsonb;
    raw text[];
    probe text[];
    probe_keys bigint[];
    block bigint := 0;
BEGIN
    IF (k BETWEEN 1 AND pgmatch._limit('k')) IS NOT TRUE THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format('k cannot be %s', coalesce(k::text, 'null')),
            format('It takes a whole number from 1 to %s.', pgmatch._limit('k')));
    ELSIF matcher_row.build IS NULL THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', format('%L has not been indexed yet', name),
            'Start "pgmatch worker", or run "pgmatch worker --once".');
    ELSIF jsonb_typeof(record) IS DISTINCT FROM 'object'
          OR record <> '{}' AND NOT record ?| build.fields AND NOT pgmatch._names_a_column(record, first) THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'the record must be a JSON object of matched columns',
            format('They are: %s.', array_to_string(build.fields, ', ')));
    ELSIF block_by IS NOT NULL THEN
        IF NOT record ? block_by THEN
            PERFORM pgmatch._fail('invalid_parameter_value',
                format('the record lacks the blocking column %L', block_by),
                'Rows are compared only with rows that have the same value there.');
        END IF;
        block := pgmatch._block(pgmatch._as_column_text(record -> block_by));
    END IF;
    FOR i IN 1 .. cardinality(build.fields) LOOP
        given := coalesce(record -> (first.columns -> build.fields[i] ->> 0), record -> build.fields[i]);
        raw[i] := pgmatch._as_column_text(given);
        -- Several values can be sought in a column that holds one.
        IF jsonb_typeof(given) = 'array' AND build.kinds[i] <> 'list' THEN
            reading.styles := jsonb_set(reading.styles, ARRAY[first.number, i - 1]::text[], to_jsonb(
                concat_ws(' ', 'several', pgmatch._style_of_one(build.styles -> first.number::text ->> (i - 1)))));
        END IF;
    END LOOP;
    probe := pgmatch._normalise_record(reading, first.number, raw);
    IF matcher_row.paused OR first.problem IS NOT NULL OR EXISTS (SELECT FROM queue q WHERE q.id > 0)
       OR EXISTS (SELECT FROM pgmatch._request WHERE matcher = matcher_row.id)
       OR EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_row.id) THEN
        probe_keys := pgmatch._probe_keys(build, probe, block, NULL::queue);
    END IF;
    RETURN QUERY
    SELECT s.name, hit.key, coalesce(m.entity, hit.first_id), hit.score
    FROM pgmatch._search_hits(build, matcher_row.paused, probe, block, probe_keys,
                              ARRAY(SELECT number FROM unnest(sources)), greatest(k, 20)) hit
    JOIN unnest(sources) s ON s.number = hit.source
    LEFT JOIN members m ON matcher_row.model IS NOT NULL AND (m.source, m.key) = (hit.source, hit.key)
    WHERE build.forbidding = '{}' OR hit.score > 0 AND NOT pgmatch._entity_forbids(build, probe, hit.source, hit.key)
    ORDER BY hit.score DESC, hit.first_id LIMIT k;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._names_a_column(record jsonb, source pgmatch._source) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN record ?| ARRAY(SELECT m.name FROM pgmatch._mapped(source) m);
END $$;

-- A JSON value as the column that it stands for would print it.
CREATE OR REPLACE FUNCTION pgmatch._as_column_text(value jsonb) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN CASE jsonb_typeof(value)
        WHEN 'array' THEN pgmatch._texts(value)::text
        WHEN 'boolean' THEN left(value::text, 1)
        ELSE coalesce(value #>> '{}', '') END;
END $$;
