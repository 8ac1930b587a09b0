-- Noticing that a build's counts and its model no longer describe the table.

-- True once more rows have changed than the build began with, those in the queue included. A row counts once, however
-- often it is written.
CREATE OR REPLACE FUNCTION pgmatch._outgrown(in_use pgmatch._build) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    room constant bigint := greatest(in_use.records, 20) - in_use.changes;
BEGIN
    IF room < 0 THEN
        RETURN true;
    ELSIF NOT EXISTS (SELECT FROM queue OFFSET room) THEN
        RETURN false;
    END IF;
    RETURN EXISTS (
        SELECT DISTINCT q.source, q.key FROM queue q LEFT JOIN members m USING (source, key) LEFT JOIN rows r ON r.id = m.record
        WHERE q.written AND q.attempts = 0 AND r.is_new IS NOT TRUE OFFSET room);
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
        SELECT d.source, field, sum(1.0 / size) FILTER (WHERE is_new) AS of_new, sum(1.0 / size) FILTER (WHERE NOT is_new) AS of_old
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
    UPDATE pgmatch._build SET changes = changes + added WHERE (matcher, number) = (in_use.matcher, in_use.number) AND added > 0;
    IF (in_use.changes + added) / tenth > in_use.changes / tenth THEN
        PERFORM pgmatch._ask(id, 'rebuild') FROM pgmatch._matcher m
        WHERE id = in_use.matcher AND pgmatch._may_rebuild_unasked(m) AND pgmatch._drifted();
    END IF;
END $$;

-- A rebuild that could not read a source would stop the matcher.
CREATE OR REPLACE FUNCTION pgmatch._may_rebuild_unasked(matcher_row pgmatch._matcher) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT NOT matcher_row.options @> '{"auto_retrain": false}'
       AND NOT EXISTS (SELECT FROM pgmatch._source WHERE matcher = matcher_row.id AND pgmatch._route(relation) IS NULL)
$$;
