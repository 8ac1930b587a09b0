-- A reference with a row per alias. The rows that agree in its column `alias_of` are one listing.
--
-- A listing's first record, its main one, gets the values of all its rows, and its other records get none. So aliases
-- are never each other's rivals, and a word counts once however many of them repeat it.

-- A row's listing stands after its watched values. It is NULL in other sources, and where the column is empty.
CREATE OR REPLACE FUNCTION pgmatch._listing(build pgmatch._build, raw text[]) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN nullif(raw[cardinality(build.watched) + 1], '');

CREATE OR REPLACE FUNCTION pgmatch._has_aliases(matcher_id integer) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM pgmatch._source WHERE matcher = matcher_id AND options ? 'alias_of')
$$;

-- The other rows of the listings that these records were in, or whose rows are in now. They need new records too.
CREATE OR REPLACE FUNCTION pgmatch._fellow_aliases(build pgmatch._build, ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN ARRAY(
        SELECT record FROM aliases WHERE listing = ANY (ARRAY(
            SELECT listing FROM aliases WHERE record = ANY (ids)
            UNION SELECT pgmatch._listing(build, raw) FROM rows WHERE id = ANY (ids)))
        EXCEPT SELECT unnest(ids));
END $$;

-- Gives each listing's values to its main record. `ids` are whole listings, fresh from their rows; NULL is all of them.
-- A value is kept once for each row, so that a given name stays beside its family name, unless all rows agree in it.
CREATE OR REPLACE FUNCTION pgmatch._gather_aliases(build pgmatch._build, ids bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET enable_seqscan = on AS $$
BEGIN
    DELETE FROM aliases WHERE ids IS NULL OR record = ANY (ids);
    INSERT INTO aliases (record, listing, main)
    SELECT id, listing, min(id) OVER (PARTITION BY listing, block)
    FROM rows, pgmatch._listing(build, raw) listing
    WHERE listing IS NOT NULL AND (ids IS NULL OR id = ANY (ids));

    WITH listed AS MATERIALIZED (
        SELECT * FROM (
            SELECT a.record, a.main, r.norm, count(*) OVER (PARTITION BY a.main) AS size
            FROM aliases a JOIN records r ON r.id = a.record WHERE ids IS NULL OR a.record = ANY (ids)) l
        WHERE size > 1
    ), field AS (
        SELECT main, at, CASE WHEN min(value) = max(value) THEN min(value)
                              ELSE pgmatch._join_values(array_agg(value ORDER BY record)) END AS joined
        FROM (SELECT main, min(record) AS record, norm FROM listed GROUP BY main, norm) different,
             unnest(norm) WITH ORDINALITY v(value, at)
        GROUP BY main, at
    ), gathered AS (
        SELECT main AS record, array_agg(joined ORDER BY at) AS norm FROM field GROUP BY main
        UNION ALL
        SELECT record, array_fill(NULL::text, ARRAY[cardinality(norm)]) FROM listed WHERE record <> main
    )
    UPDATE records r SET norm = g.norm FROM gathered g WHERE r.id = g.record;
END $$;

-- A column of aliases that only a further source has becomes a field too, since it holds more of that source's names.
-- The mapping can give it to another field, or to null.
CREATE OR REPLACE FUNCTION pgmatch._take_in_aliases(
    matcher_row pgmatch._matcher, relation regclass, mapping jsonb, taken text[]
) RETURNS pgmatch._matcher
LANGUAGE plpgsql AS $$
DECLARE
    watched constant text[] := pgmatch._watched(matcher_row.fields, matcher_row.options);
    mapped constant jsonb := pgmatch._map_columns(watched, relation, mapping);
    further constant text[] := ARRAY(
        SELECT name FROM unnest(pgmatch._column_names(relation)) name
        WHERE pgmatch._infer_hint(name) = 'alias' AND NOT mapping ? name AND array_position(taken, name) IS NULL
          AND NOT EXISTS (SELECT FROM jsonb_each(mapped) WHERE key = name OR value ? name)
          AND name <> ALL (pgmatch._texts(matcher_row.options -> 'exclude')));
BEGIN
    IF further <> '{}' THEN
        UPDATE pgmatch._matcher SET fields = fields || further, layout = layout + 1 WHERE id = matcher_row.id
        RETURNING * INTO matcher_row;
    END IF;
    RETURN matcher_row;
END $$;
