-- Noticing that a build's counts and its model no longer describe the table.

-- Starts a rebuild if one is due. A new model is due once more rows are new or changed than
-- the model was trained on. A row counts once however often it is written, and not at all if it only came back. When half
-- the table is queued, as after a reload, a rebuild with the same model is quicker than batches.
CREATE OR REPLACE FUNCTION pgmatch._rebuild_if_due(matcher_row pgmatch._matcher, in_use pgmatch._build) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
DECLARE
    room constant bigint := greatest(in_use.records, 20) - in_use.inherited - in_use.changes;
    many constant bigint := greatest(in_use.records / 2, 2000);
    queued bigint;
    changed bigint;
BEGIN
    IF room >= 0 AND NOT EXISTS (SELECT FROM queue WHERE NOT gone OFFSET least(room, many))
       OR NOT pgmatch._may_rebuild_unasked(matcher_row) THEN
        RETURN;
    END IF;
    PERFORM pgmatch._complete_entries(in_use, ARRAY(SELECT id FROM queue));
    SELECT count(*), count(*) FILTER (WHERE r.is_new IS NOT TRUE AND d.code IS NULL
                                        AND q.digest IS DISTINCT FROM pgmatch._digest(r.raw, r.block))
    INTO queued, changed
    FROM (SELECT DISTINCT ON (key, source) source, key, pgmatch._digest(raw, block) AS digest FROM queue
          WHERE written AND NOT gone AND attempts = 0 ORDER BY key, source, id DESC) q
    LEFT JOIN members m USING (source, key) LEFT JOIN rows r ON r.id = m.record
    LEFT JOIN (SELECT DISTINCT code, checksum FROM departed) d
        ON (d.code, d.checksum) = (pgmatch._key_code(q.source, q.key), pgmatch._checksum(q.digest));
    IF changed > room THEN
        PERFORM pgmatch._start_run(matcher_row.id, 'rebuild');
    ELSIF queued > many THEN
        PERFORM pgmatch._start_run(matcher_row.id, 'rebuild', matcher_row.model);
        UPDATE pgmatch._build b SET inherited = in_use.inherited + in_use.changes + changed FROM pgmatch._run r
        WHERE r.matcher = matcher_row.id AND (b.matcher, b.number) = (r.matcher, r.build);
    END IF;
END $$;

-- A value's outline: whether it is there, roughly how long it is, and whether it has digits, spaces or other scripts.
CREATE OR REPLACE FUNCTION pgmatch._outline(value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(floor(ln(length(value) + 1))::text || (value ~ '[0-9]')::text || (strpos(value, ' ') > 0)::text
                    || (octet_length(value) > length(value))::text, 'missing')
$$;

-- Whether the rows written since the build began look unlike those that it was trained on: in some field of some source,
-- the total variation distance between their outlines is over a half.
CREATE OR REPLACE FUNCTION pgmatch._drifted() RETURNS boolean
LANGUAGE sql STABLE SET enable_seqscan = on AS $$
    WITH drawn AS (
        SELECT * FROM (SELECT id, source, is_new, row_number() OVER (sample ORDER BY hashint8(id)) AS turn,
                              least(count(*) OVER sample, 1000) AS size
                       FROM rows WINDOW sample AS (PARTITION BY source, is_new)) r
        WHERE turn <= size AND size >= 100
    ), share AS (
        SELECT d.source, field, sum(1.0 / size) FILTER (WHERE is_new) AS of_new,
            sum(1.0 / size) FILTER (WHERE NOT is_new) AS of_old
        FROM drawn d JOIN records r USING (id), unnest(r.norm) WITH ORDINALITY v(value, field)
        GROUP BY d.source, field, pgmatch._outline(value))
    SELECT EXISTS (
        SELECT FROM share GROUP BY source, field
        HAVING count(of_new) > 0 AND count(of_old) > 0 AND sum(abs(coalesce(of_new, 0) - coalesce(of_old, 0))) / 2 > 0.5)
$$;

-- Counts rows that have changed for the first time, and looks for drift whenever a further tenth of the table has.
CREATE OR REPLACE FUNCTION pgmatch._count_changes(in_use pgmatch._build, added bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    tenth constant bigint := greatest(in_use.records / 10, 100);
BEGIN
    UPDATE pgmatch._build SET changes = changes + added WHERE (matcher, number) = (in_use.matcher, in_use.number)
        AND added > 0;
    IF (in_use.changes + added) / tenth > in_use.changes / tenth THEN
        PERFORM pgmatch._ask(id, 'rebuild') FROM pgmatch._matcher m
        WHERE id = in_use.matcher AND pgmatch._may_rebuild_unasked(m) AND pgmatch._drifted();
    END IF;
END $$;

-- A rebuild that could not read a source would stop the matcher, and a second one would undo the first one's work.
CREATE OR REPLACE FUNCTION pgmatch._may_rebuild_unasked(matcher_row pgmatch._matcher) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT NOT matcher_row.options @> '{"auto_retrain": false}'
       AND NOT EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_row.id)
       AND NOT EXISTS (SELECT FROM pgmatch._table WHERE matcher = matcher_row.id AND pgmatch._route(relation) IS NULL)
$$;
