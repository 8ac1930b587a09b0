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
       AND EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_id AND silent IS NULL);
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

-- A row of `probes` has those of some records of one source, as they look in that source, that lie in one of so many
-- `parts`. A key's top 16 bits choose its part, since they are the same throughout a block and in every source.
-- `with_keys` also does the work of `_index_records`, which saves a new build from making its keys twice.
CREATE OR REPLACE FUNCTION pgmatch._store_probes(ids bigint[], parts integer, everyone boolean, with_keys boolean)
RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET enable_memoize = off SET enable_sort = off
SET work_mem = '64MB' AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
    step constant integer := 100000 / greatest(jsonb_array_length(p.recipes) + p.width, 1);
    counted constant record := pgmatch._token_counts();
    statement constant text := format(
        $sql$WITH made AS (%s) %s INSERT INTO probes (part, source, packed)
             SELECT ((key >> 48) & 0xFFFF) %% $5, source, string_agg(packed, '') FROM made GROUP BY 1, 2$sql$,
        pgmatch._probes_sql(p, everyone),
        CASE WHEN with_keys
             THEN ', indexed AS (INSERT INTO keys (key, sketch, record) SELECT key, sketch, id FROM made)' END);
BEGIN
    FOR start IN 1 .. cardinality(ids) BY step LOOP
        EXECUTE statement USING p, ids[start:start + step - 1], counted.known, counted.counts, parts;
    END LOOP;
END
$$;

-- `targets` is {source: [sources that it looks in]}.
CREATE OR REPLACE FUNCTION pgmatch._work_scan_plan(matcher_id integer, build integer)
RETURNS TABLE (k integer, margin integer, crossed bigint, one_way boolean, targets jsonb)
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    everyone constant boolean := (pgmatch._build_numbered(matcher_id, build)).changes = 0;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN QUERY
    SELECT p.k, p.margin, p.crossed, everyone AND p.width = 0,
           (SELECT jsonb_object_agg(number, pgmatch._targets(matcher_id, number))
            FROM pgmatch._source WHERE matcher = matcher_id)
    FROM plan p;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_probes(matcher_id integer, build integer, of_part bigint)
RETURNS TABLE (source smallint, packed bytea)
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN QUERY SELECT p.source, p.packed FROM probes p WHERE part = of_part;
END
$$;
