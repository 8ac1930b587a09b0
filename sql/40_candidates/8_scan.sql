-- Finding a whole build's candidates in one scan of its keys. Every key of a record is also one of its probes, so the
-- probes in order are the index, and the worker can look along them without a search for each.
-- pgmatch/worker/scan.py does that, and finds the same candidates as `_by_keys`.

-- The scan reads no values, so it serves only the plans that rank by keys and sketches alone. With a silent source,
-- few records seek candidates, and the index serves them sooner.
CREATE OR REPLACE FUNCTION pgmatch._can_scan(matcher_id integer) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
BEGIN
    RETURN p.channels = '{keys}' AND p.depth = 0
       AND p.records * (jsonb_array_length(p.recipes) + p.width) <= pgmatch._limit('scanned_keys')
       AND EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_id AND silent IS NULL);
END
$$;

-- Whether the stored probes can be scanned after all. A trial may have added vectors to the plan, and cells with many
-- values may have made too many keys.
CREATE OR REPLACE FUNCTION pgmatch._will_scan(matcher_id integer) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    probe_bytes constant integer := 36;
BEGIN
    RETURN pgmatch._can_scan(matcher_id)
       AND ((SELECT sum(length(packed)) FROM probes) / probe_bytes <= pgmatch._limit('scanned_keys')) IS TRUE;
END
$$;

-- Whether nothing but the scan would look at the build's keys: a temporary matcher gets no searches and no changes.
-- A link's training looks at them, as do a trial of vectors and the labels of a table that was indexed at once.
CREATE OR REPLACE FUNCTION pgmatch._needs_no_keys(matcher_row pgmatch._matcher) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN matcher_row.options @> '{"temporary": true}' AND pgmatch._can_scan(matcher_row.id)
       AND (SELECT count(*) FROM pgmatch._source WHERE matcher = matcher_row.id) = 1
       AND pgmatch._vector_channel() IS NULL AND (pgmatch._current_plan()).records > pgmatch._limit('indexed_at_once');
END
$$;

-- A row of `probes` has all those of some records of one source, as they look in that source. `with_keys` also does
-- the work of `_index_records`, which saves a new build from making its keys twice.
CREATE OR REPLACE FUNCTION pgmatch._store_probes(ids bigint[], everyone boolean, with_keys boolean) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET enable_memoize = off SET work_mem = '64MB' AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
    step constant integer := 100000 / greatest(jsonb_array_length(p.recipes) + p.width, 1);
    counted constant record := pgmatch._token_counts();
    statement constant text := format(
        'WITH made AS (%s) %s INSERT INTO probes SELECT string_agg(packed, '''') FROM made HAVING count(*) > 0',
        pgmatch._probes_sql(p, everyone),
        CASE WHEN with_keys
             THEN ', indexed AS (INSERT INTO keys (key, sketch, record) SELECT key, sketch, id FROM made)' END);
    part bigint[];
BEGIN
    FOR part IN
        SELECT s.ids[start:start + step - 1]
        FROM pgmatch._by_source(_store_probes.ids) s, generate_series(1, cardinality(s.ids), step) start
    LOOP
        EXECUTE statement USING p, part, counted.known, counted.counts;
    END LOOP;
END
$$;

-- No row if the scan must leave the work to the `candidates` step. `targets` is {source: [sources that it looks in]}.
CREATE OR REPLACE FUNCTION pgmatch._work_scan_plan(matcher_id integer, build integer)
RETURNS TABLE (k integer, margin integer, crossed bigint, one_way boolean, targets jsonb, parts text[])
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    everyone constant boolean := (pgmatch._build_numbered(matcher_id, build)).changes = 0;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN QUERY
    SELECT p.k, p.margin, p.crossed, everyone AND p.width = 0,
           (SELECT jsonb_object_agg(number, pgmatch._targets(matcher_id, number))
            FROM pgmatch._source WHERE matcher = matcher_id),
           ARRAY(SELECT ctid::text FROM probes)
    FROM plan p WHERE pgmatch._will_scan(matcher_id);
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_origins(
    matcher_id integer, build integer, OUT ids bigint[], OUT sources bigint[], OUT blocks bigint[]
)
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    SELECT array_agg(id), array_agg(source::bigint), array_agg(block) INTO ids, sources, blocks FROM records;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_probes(matcher_id integer, build integer, part text) RETURNS bytea
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN (SELECT packed FROM probes WHERE ctid = part::tid);
END
$$;

-- A record is repeated for each of its candidates, and they all come in one call.
CREATE OR REPLACE FUNCTION pgmatch._work_put_candidates(
    matcher_id integer, build integer, ids bigint[], others bigint[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ SET enable_hashagg = off SET work_mem = '64MB' AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    INSERT INTO pairs SELECT id, array_agg(other) FROM (SELECT unnest(ids), unnest(others)) p(id, other) GROUP BY id;
END
$$;

-- The scan has found every candidate, which leaves the `candidates` step nothing to do.
CREATE OR REPLACE FUNCTION pgmatch._work_finish_scan(matcher_id integer) RETURNS void
LANGUAGE sql @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'admin');
    DELETE FROM pgmatch._task WHERE matcher = matcher_id AND step = 'candidates'
$$;
