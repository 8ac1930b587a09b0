-- A bounded sample of each column, and what its values look like.

-- Up to a few hundred filled values of each column, drawn from pages all over the table; the first rows of a view.
-- The scan settings fix the order in which rows arrive, and so the sample. `as_owner` says that pgmatch is reading a
-- source, and not a caller a table with its own rights.
CREATE OR REPLACE FUNCTION pgmatch._infer_sample(source regclass, columns text[], as_owner boolean)
RETURNS TABLE (name text, sample text[], table_rows float8)
LANGUAGE plpgsql STABLE SET synchronize_seqscans = off SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    width constant int := cardinality(columns);
    rows_read constant int := least(1000, greatest(20, 20000 / greatest(width, 1)));
    values_kept constant int := least(200, greatest(8, 2400 / greatest(width, 1)));
    pages_read constant int := 100;
    share float8;
    spread text;
    rows_drawn int;
    scan text := format('%s t LIMIT %s', source, rows_read);
BEGIN
    IF width = 0 THEN
        RETURN;
    END IF;
    IF (SELECT relkind IN ('r', 'p', 'm') FROM pg_class WHERE oid = source) THEN
        WITH RECURSIVE tree (relid) AS (
            SELECT source::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = relid
        )
        SELECT least(1, pages_read / greatest(1, sum(pg_relation_size(relid)) / current_setting('block_size')::int))
        INTO share FROM tree;
        -- The limit is for foreign partitions, which cannot be sampled.
        spread := format('%s t TABLESAMPLE SYSTEM (%s) REPEATABLE (0) LIMIT 30000', source, 100 * share);
        SELECT r.count INTO rows_drawn
        FROM pgmatch._query(source, format('SELECT count(*) FROM (SELECT FROM %s) AS r', spread), as_owner)
            AS r(count bigint);
        -- A bloated table may have next to no rows on the pages drawn.
        IF rows_drawn >= 50 OR share = 1 THEN
            scan := spread;
            table_rows := rows_drawn / share;
        END IF;
    END IF;
    RETURN QUERY SELECT r.*, table_rows FROM pgmatch._query(source, format(
        $query$
        SELECT cell.name, (array_agg(cell.value))[:%s] AS sample
        FROM (SELECT * FROM (SELECT %s FROM %s) AS r ORDER BY hashint8(row_number() OVER ()) LIMIT %s) AS r,
            unnest(%L::text[], ARRAY[%s]) AS cell (name, value)
        WHERE cell.value <> ''
        GROUP BY cell.name
        $query$,
        values_kept,
        (SELECT string_agg(format('%s AS %I', pgmatch._value_sql(source, c), c), ', ') FROM unnest(columns) AS c),
        scan,
        rows_read,
        columns,
        -- A huge value is not fetched: that it is long is all that matters.
        (SELECT string_agg(format(
            $cell$CASE WHEN pg_column_size(r.%1$I) > 4000 THEN repeat('long ', 50)
                ELSE btrim(left(concat(r.%1$I), 250)) COLLATE "C" END$cell$, c
        ), ', ') FROM unnest(columns) AS c)
    ), as_owner) AS r(name text, sample text[]);
END
$$;

-- The separator that the most values hold, and their share. A comma is last: prose and names have commas too.
CREATE OR REPLACE FUNCTION pgmatch._infer_separator(sample text[], OUT separator text, OUT share numeric)
LANGUAGE sql IMMUTABLE AS $$
    SELECT separator, avg((strpos(value, separator) > 1 AND (separator <> ';' OR strpos(value, '&') = 0))::int) AS share
    FROM unnest(ARRAY['|', ';', '**', ',']) WITH ORDINALITY AS separators (separator, rank),
        unnest(sample COLLATE "C") AS value
    GROUP BY separator, rank
    ORDER BY avg((strpos(value, separator) > 1)::int) * CASE separator WHEN ',' THEN 0.3 ELSE 1 END DESC, rank
    LIMIT 1
$$;

-- Nothing stores this type, so it is made anew, with the functions that take it, whenever these files load.
DROP TYPE IF EXISTS pgmatch._infer_shapes CASCADE;
CREATE TYPE pgmatch._infer_shapes AS (
    filled bigint, different bigint, words float8, length float8, lowest bigint, highest bigint, separator text,
    -- The share of the values that have each shape.
    separated float8, digits float8, whole float8, serial float8, number float8, date float8, boolean float8,
    url float8, uuid float8, secret float8, file float8, phone float8, postcode float8, code float8,
    address float8, organisation float8, given float8, family float8, name_like float8, arrays float8, objects float8,
    year float8, serial_day float8, host float8, country float8, inverted float8,
    patterns jsonb,  -- the same for each kind that has a pattern
    -- How many values speak for each reading of dates and numbers.
    day_first bigint, month_first bigint, year_last bigint, dotted bigint, comma bigint, point bigint, marked bigint,
    unit text  -- of measure: the commonest
);

-- Placeholders are not counted.
CREATE OR REPLACE FUNCTION pgmatch._infer_profile(sample text[]) RETURNS pgmatch._infer_shapes
LANGUAGE plpgsql IMMUTABLE SET plan_cache_mode = force_generic_plan AS $body$
DECLARE
    joined_street constant text := '[a-z](?:' || array_to_string(@words:street_endings@, '|') || ') [0-9]';
BEGIN RETURN (
    WITH cleaned AS MATERIALIZED (
        SELECT pgmatch._normalise_whole(value) AS value, pgmatch._normalise('short_text', NULL, value) AS text,
            value ~ '[0-9]' AS has_digit
        FROM unnest(sample COLLATE "C") AS value
    ), split AS MATERIALIZED (
        SELECT value, text, has_digit, string_to_array(text, ' ') AS words,
            has_digit AND length(value) <= 40 AS is_short,
            rtrim(split_part(translate(value, E',;\n', '|||'), '|', 1)) AS first_item,
            CASE WHEN length(value) <= 18 AND ltrim(value, '0123456789') = '' THEN value::bigint END AS whole
        FROM cleaned
        WHERE text IS NOT NULL
    ), shaped AS MATERIALIZED (
        SELECT *,
            ARRAY(
                SELECT coalesce(classes ->> word, classes ->> pgmatch._normalise_street_word(word),
                    CASE WHEN octet_length(word) > length(word) THEN classes ->> pgmatch._romanise(word) END, '')
                FROM unnest(words[:8]) AS word, (SELECT @domain:word_classes@) AS vocabulary (classes)
            ) AS classes,
            CASE WHEN is_short THEN regexp_match(text, '^([0-3]?[0-9])[ .]([0-3]?[0-9])[ .][0-9]{2}')::int[] END
                AS day_and_month,
            is_short AND length(value) >= 6 AND pgmatch._normalise_day('dmy', value) >= '1500' AS is_date,
            is_short AND value ~ (
                '^[-+(]?(?:[^ -~]|[$]|USD|EUR|GBP|CHF)? ?-?(?:[.,:'' \u00a0\u202f]?[0-9])+(?:[eE][-+][0-9]+)?[).]*'
                ' ?(?:[^ -~]|%|USD|EUR|GBP|CHF|[kmc]?[gml]|lbs?|oz|in)?$'
            ) AS is_number,
            CASE WHEN is_short THEN pgmatch._normalise_unit(value) END AS unit
        FROM split
    )
    SELECT jsonb_populate_record(NULL::pgmatch._infer_shapes, to_jsonb(profile) || to_jsonb(list))
    FROM (
        SELECT count(*) AS filled,
            count(DISTINCT text) AS different,
            avg(cardinality(words)) AS words,
            avg(length(text)) AS length,
            avg(has_digit::int) AS digits,
            avg((whole IS NOT NULL)::int) AS whole,
            min(whole) AS lowest,
            max(whole) AS highest,
            avg((whole IS NOT NULL AND (length(value) >= 7 OR value LIKE '0__%'))::int) AS serial,
            avg(is_number::int) AS number,
            avg((is_date IS TRUE AND 'street' <> ALL (classes[:1]))::int) AS date,  -- Calle Mayor 9, 3 is not in May
            avg((pgmatch._normalise('boolean', NULL, text) IS NOT NULL)::int) AS boolean,
            avg((value LIKE 'http%://%' OR value LIKE 'www.%')::int) AS url,
            avg((value LIKE '________-____-____-____-____________')::int) AS uuid,
            avg((value LIKE ANY ('{$2_$%,$argon2%,$scrypt$%,pbkdf2%,eyJ%.%.%}'))::int) AS secret,
            avg((lower(split_part(value, '.', -1)) IN ('csv', 'tsv', 'xls', 'xlsx', 'parquet'))::int) AS file,
            avg((is_short AND value ~ (
                '^(?:[+][0-9][-0-9 ()./]{7,}|[(]?[0-9]{3}[-)./ ]+[0-9]{3}[-. ]+[0-9]{4}'
                '|[(]?0[0-9]{1,4}[-)/ ]+[-0-9 ]{6,})(?: ?(?:x|ext)[. 0-9]+)?$'
            ))::int) AS phone,
            avg((is_short AND text ~ (
                '^(?:[0-9]{5}(?: [0-9]{4})?|[a-z]{1,2}[0-9][a-z0-9]? [0-9][a-z]{2}|[a-z][0-9][a-z] ?[0-9][a-z][0-9])$'
            ))::int) AS postcode,
            avg((has_digit AND strpos(value, ' ') = 0)::int) AS code,
            avg((has_digit AND (
                'street' = ANY (classes) OR text ~ joined_street
            ))::int) AS address,
            avg(('organisation' = ANY (classes))::int) AS organisation,
            avg((NOT has_digit AND cardinality(words) <= 4 AND 'given' = ANY (classes))::int) AS given,
            avg((NOT has_digit AND cardinality(words) <= 4 AND 'family' = ANY (classes))::int) AS family,
            avg((NOT has_digit AND (cardinality(words) BETWEEN 2 AND 3
                                    OR 'given' = classes[1] AND cardinality(words) <= 6
                                    OR text ~ $re$^[\u4e00-\u9fff\uac00-\ud7a3]{2,5}\Z$re$))::int) AS name_like,
            avg((NOT has_digit AND value ~ '^[^a-z,]{2,},[^,]+$' AND value <> upper(value))::int) AS inverted,
            avg((is_short AND (pgmatch._normalise_part_of_date(value) >= '1800') IS TRUE)::int) AS year,
            avg((is_short AND pgmatch._normalise_serial_day(value) IS NOT NULL)::int) AS serial_day,
            avg((strpos(value, '.') > 0 AND strpos(value, '@') = 0 AND NOT is_number
                 AND pgmatch._normalise('website', NULL, first_item) IS NOT NULL)::int) AS host,
            avg((pgmatch._country_code(text) IS NOT NULL)::int) AS country,
            avg((value LIKE ANY (ARRAY['[%]', '["%', '{%}']) AND value NOT LIKE '%{"%":%')::int) AS arrays,
            avg((value LIKE ANY (ARRAY['{"%":%', '[{"%":%']))::int) AS objects,
            (SELECT jsonb_object_agg(kind, (SELECT avg((s.first_item ~ pattern)::int) FROM split s))
             FROM jsonb_each_text(@domain:patterns@) AS known (kind, pattern)) AS patterns,
            count(*) FILTER (WHERE day_and_month[1] > 12 AND day_and_month[2] <= 12) AS day_first,
            count(*) FILTER (WHERE day_and_month[1] <= 12 AND day_and_month[2] > 12) AS month_first,
            count(day_and_month) AS year_last,
            count(*) FILTER (WHERE is_short AND value LIKE '%_._%.__%') AS dotted,
            count(*) FILTER (WHERE is_number AND value ~ ',(?:[0-9][0-9]?|[0-9]{4,})[^0-9.,]*$|[.][0-9]{3}[.,]|^0,')
                AS comma,
            count(*) FILTER (WHERE is_number AND value ~ '[.](?:[0-9][0-9]?|[0-9]{4,})[^0-9.,]*$|,[0-9]{3}[.,]|^0[.]')
                AS point,
            count(*) FILTER (WHERE is_number AND translate(value, '.,', '') <> value) AS marked,
            mode() WITHIN GROUP (ORDER BY unit) AS unit
        FROM shaped
    ) AS profile
    LEFT JOIN pgmatch._infer_separator(sample) AS list (separator, separated) ON true
);
END
$body$;
