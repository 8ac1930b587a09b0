-- Finding the rows most like a record that is not stored. It serves `search` and the guard.

-- What a pending row is found by: its keys, and the values that force a match.
CREATE OR REPLACE FUNCTION pgmatch._probe_keys(build pgmatch._build, norm text[], block bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF build.forcing = '{}' THEN
        RETURN pgmatch._record_keys(norm, block);
    END IF;
    RETURN pgmatch._record_keys(norm, block) || ARRAY(SELECT pgmatch._codes(build.forcing, norm, block));
END $$;

-- Looks among the indexed records and the pending rows that the guard has keyed. Our copies may be stale, so every
-- hit is read again from its table: a deleted row drops out, and a changed one is scored as it is now.
-- NULL `probe_keys` say that nothing is pending, which makes both needless.
CREATE OR REPLACE FUNCTION pgmatch._lookalikes(
    build pgmatch._build, probe text[], probe_block bigint, probe_keys bigint[], targets smallint[],
    k integer, partial boolean, lowest real
) RETURNS TABLE (source smallint, key text, first_id bigint, score real)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    hits record;
    sharers bigint[];
BEGIN
    IF build.forcing <> '{}' THEN
        sharers := pgmatch._sharers(build, probe, probe_block, targets, k);
    END IF;
    FOR hits IN
        WITH near AS (
            SELECT r.source, r.key, r.id, r.digest, r.norm
            FROM (SELECT other FROM pgmatch._neighbours(probe, probe_block, targets, k, partial)
                  UNION ALL SELECT unnest(sharers)) n JOIN records r ON r.id = n.other
            UNION ALL
            (SELECT q.source, q.key, q.id, q.digest, q.norm
             FROM (SELECT * FROM queue p WHERE p.keys && probe_keys AND p.keys IS NOT NULL AND p.block = probe_block
                       AND p.build = (_lookalikes.build).number AND p.source = ANY (targets)
                   ORDER BY p.id + 0 DESC LIMIT 300) q
             ORDER BY (SELECT count(*) FROM unnest(q.keys) shared WHERE shared = ANY (probe_keys)) DESC, q.id LIMIT k)
        ), scored AS MATERIALIZED (
            SELECT near.*, pgmatch._quick_score(_lookalikes.build, probe, norm) AS score FROM near)
        SELECT source, array_agg(key) AS keys, array_agg(id) AS ids, array_agg(digest) AS digests,
               array_agg(score) AS scores
        FROM scored WHERE score >= lowest GROUP BY source
    LOOP
        IF probe_keys IS NULL AND build.forbidding = '{}' THEN
            RETURN QUERY SELECT DISTINCT hits.source, h.key, h.id, h.score
                         FROM unnest(hits.keys, hits.ids, hits.scores) h(key, id, score);
            CONTINUE;
        END IF;
        RETURN QUERY
        SELECT * FROM (
            SELECT s.number, r.key, min(h.id), coalesce(
                max(h.score) FILTER (WHERE h.digest = pgmatch._digest(r.raw, r.block)),
                pgmatch._quick_score(build, probe, pgmatch._normalise_record(build, s.number, r.raw))) AS score
            FROM pgmatch._source s, pgmatch._rows(s, build.fields, hits.keys) r,
                 unnest(hits.keys, hits.ids, hits.digests, hits.scores) h(key, id, digest, score)
            WHERE (s.matcher, s.number) = (build.matcher, hits.source) AND h.key = r.key AND r.block = probe_block
            GROUP BY s.number, r.key, r.raw) fresh
        WHERE score >= lowest AND (build.forbidding = '{}' OR score > 0
                                   AND NOT pgmatch._entity_forbids(build, probe, fresh.number, fresh.key));
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION pgmatch.search(name text, record jsonb, k integer DEFAULT 10)
RETURNS TABLE (source text, id text, entity_id bigint, score real)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    owner pgmatch._matcher := pgmatch._open(name, 'read');
    first pgmatch._source := pgmatch._source_named(owner, NULL);
    build pgmatch._build := (SELECT b FROM pgmatch._build b WHERE (matcher, number) = (owner.id, owner.build));
    block_by text := first.options ->> 'block_by';
    raw text[];
    probe text[];
    probe_keys bigint[];
    block bigint := 0;
BEGIN
    IF (k BETWEEN 1 AND pgmatch._limit('k')) IS NOT TRUE THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format('k cannot be %s', coalesce(k::text, 'null')),
            format('It takes a whole number from 1 to %s.', pgmatch._limit('k')));
    ELSIF owner.build IS NULL THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', format('%L has not been indexed yet', name),
            'Start "pgmatch worker", or run "pgmatch worker --once".');
    ELSIF jsonb_typeof(record) IS DISTINCT FROM 'object' OR record <> '{}'
          AND NOT record ?| (build.fields || ARRAY(SELECT m.name FROM pgmatch._mapped(first) m)) THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'the record must be a JSON object of matched columns',
            format('They are: %s.', array_to_string(build.fields, ', ')));
    ELSIF block_by IS NOT NULL THEN
        IF NOT record ? block_by THEN
            PERFORM pgmatch._fail('invalid_parameter_value', format('the record lacks the blocking column %L', block_by),
                'Rows are compared only with rows that have the same value there.');
        END IF;
        block := pgmatch._block(pgmatch._as_column_text(record -> block_by));
    END IF;
    FOR i IN 1 .. cardinality(build.fields) LOOP
        raw[i] := pgmatch._as_column_text(
            coalesce(record -> (first.columns -> build.fields[i] ->> 0), record -> build.fields[i]));
    END LOOP;
    probe := pgmatch._normalise_record(build, first.number, raw);
    IF owner.paused OR first.problem IS NOT NULL OR EXISTS (SELECT FROM queue q WHERE q.id > 0)
       OR EXISTS (SELECT FROM pgmatch._request WHERE matcher = owner.id)
       OR EXISTS (SELECT FROM pgmatch._run WHERE matcher = owner.id) THEN
        probe_keys := pgmatch._probe_keys(build, probe, block);
    END IF;
    RETURN QUERY
    SELECT s.name, hit.key, coalesce(m.entity, hit.first_id), hit.score
    FROM pgmatch._lookalikes(build, probe, block, probe_keys,
                             pgmatch._targets(owner.id, NULL), greatest(k, 20), true, 0) hit
    JOIN pgmatch._source s ON (s.matcher, s.number) = (owner.id, hit.source)
    LEFT JOIN members m ON owner.model IS NOT NULL AND (m.source, m.key) = (hit.source, hit.key)
    ORDER BY hit.score DESC, hit.first_id LIMIT k;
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
