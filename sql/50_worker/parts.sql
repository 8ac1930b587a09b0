-- Keeping the copy of the related tables, and passing their changes on to the rows that they belong to.
-- A write only adds to or takes from the count of a part. Such changes add up in any order, so writers to different
-- tables need not agree on one, and a child table needs no key of its own.

-- Corrects the parts of a source's related tables. One query reads a table and its parts, so they are of one moment.
CREATE OR REPLACE FUNCTION pgmatch._copy_related(origin pgmatch._source) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    other pgmatch._source;
    is_first boolean;
BEGIN
    FOR other IN SELECT * FROM pgmatch._related_to(origin) LOOP
        is_first := NOT EXISTS (SELECT FROM parts WHERE related = other.number);
        EXECUTE format('INSERT INTO %s (related, key, raw, times)
                        SELECT $1, * FROM pgmatch._query($2, $3) AS r(key text, raw text[], times integer)',
                       CASE WHEN is_first THEN 'parts' ELSE 'part_changes' END)
        USING other.number, other.relation, format($sql$
            SELECT key COLLATE "default", raw COLLATE "default", sum(times)::integer AS times FROM (
                %2$s
                UNION ALL SELECT key, raw, -times FROM parts WHERE related = %1$s
                UNION ALL SELECT key, raw, -times FROM part_changes WHERE related = %1$s) p
            GROUP BY p.key, p.raw HAVING sum(times) <> 0 ORDER BY p.key
            $sql$, other.number, pgmatch._parts_sql(other, other.relation || ' t', 1));
    END LOOP;
END $$;

-- The indexes by which a part finds the rows that it belongs to. They hold hashes, since a link can be of any length.
CREATE OR REPLACE FUNCTION pgmatch._index_links(made pgmatch._build, origin pgmatch._source) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    link text;
BEGIN
    FOR link IN
        SELECT unnest(ARRAY['key', pgmatch._stored_link_sql(origin, made.watched, r.number)])
        FROM pgmatch._related_to(origin) r GROUP BY 1
    LOOP
        EXECUTE format('CREATE INDEX ON rows (hashtext(%s)) WHERE source = %s', link, origin.number);
    END LOOP;
END $$;

-- Moves the changes of a related table into its parts, and gives the links that they were about.
CREATE OR REPLACE FUNCTION pgmatch._settle_parts(of_related smallint) RETURNS text[]
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    links text[];
BEGIN
    WITH changed AS (
        DELETE FROM part_changes WHERE related = of_related RETURNING key, raw, times
    ), former AS (
        DELETE FROM parts WHERE related = of_related AND key = ANY (ARRAY(SELECT DISTINCT key FROM changed))
        RETURNING key, raw, times
    ), settled AS (
        INSERT INTO parts (related, key, raw, times)
        SELECT of_related, key, raw, sum(times) FROM (TABLE changed UNION ALL TABLE former) p
        GROUP BY key, raw HAVING sum(times) <> 0)
    SELECT array_agg(DISTINCT key) INTO links FROM changed;
    RETURN links;
END $$;

-- Queues the rows whose related values have changed. One that is queued already is left, since the batch completes it,
-- and its entry has newer values than the copy.
CREATE OR REPLACE FUNCTION pgmatch._pass_on_changed_parts(in_use pgmatch._build) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET work_mem = '64MB' AS $$
DECLARE
    other pgmatch._source;
    origin pgmatch._source;
BEGIN
    FOR other IN
        SELECT * FROM pgmatch._related r
        WHERE matcher = in_use.matcher AND EXISTS (SELECT FROM part_changes WHERE related = r.number)
    LOOP
        origin := pgmatch._served(other);
        CONTINUE WHEN NOT pgmatch._completes(in_use, origin);
        EXECUTE format($sql$
            WITH differing AS MATERIALIZED (SELECT * FROM (%s) r WHERE whole <> raw)
            INSERT INTO queue (source, layout, key, compared, block, raw, digest, replaces)
            SELECT $2, $3, key, true, block, whole, pgmatch._digest(whole, block), pgmatch._digest(raw, block)
            FROM differing d WHERE NOT EXISTS (
                SELECT FROM pgmatch._outcomes(ARRAY(SELECT id FROM queue WHERE (key, source) = (d.key, $2)))
                WHERE last_id IS NOT NULL)
            $sql$, pgmatch._whole_sql(origin, in_use.watched, format(
                'SELECT key, block, raw FROM rows
                 WHERE source = %s AND hashtext(%s) = ANY (ARRAY(SELECT hashtext(unnest($1))))',
                origin.number, pgmatch._stored_link_sql(origin, in_use.watched, other.number)), true))
        USING pgmatch._settle_parts(other.number), origin.number, in_use.layout;
    END LOOP;
END $$;

-- Fills in the related values of these entries. Their digests stay, since those pair a version with its replacement.
CREATE OR REPLACE FUNCTION pgmatch._complete_entries(in_use pgmatch._build, entries bigint[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    origin pgmatch._source;
BEGIN
    FOR origin IN SELECT * FROM pgmatch._source s WHERE matcher = in_use.matcher AND pgmatch._completes(in_use, s) LOOP
        EXECUTE format(
            'WITH completed AS MATERIALIZED (%s)
             UPDATE queue q SET raw = c.whole FROM completed c WHERE q.id = c.id AND c.whole <> c.raw',
            pgmatch._whole_sql(origin, in_use.watched,
                'SELECT id, key, raw FROM queue
                 WHERE id = ANY ($1) AND (source, layout) = ($2, $3) AND raw IS NOT NULL', true))
        USING entries, origin.number, in_use.layout;
    END LOOP;
END $$;
