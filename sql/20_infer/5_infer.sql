-- What a column's type says: a kind, or 'text', 'json' or 'unusable'. A domain counts as its base type.
CREATE OR REPLACE FUNCTION pgmatch._infer_type(type oid) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    t pg_type;
BEGIN
    SELECT * INTO t FROM pg_type WHERE oid = type;
    RETURN CASE
        WHEN t.typtype = 'd' THEN pgmatch._infer_type(t.typbasetype)
        WHEN t.typcategory = 'A' THEN CASE
            -- An array of floats is an embedding.
            WHEN t.typname IN ('_float4', '_float8') OR pgmatch._infer_type(t.typelem) IN ('unusable', 'json')
                THEN 'unusable'
            ELSE 'list'
        END
        WHEN t.typcategory = 'S' OR t.typname IN ('char', 'time', 'timetz', 'interval', 'ltree') THEN 'text'
        WHEN t.typcategory = 'B' THEN 'boolean'
        WHEN t.typcategory = 'N' THEN 'number'
        WHEN t.typcategory = 'D' THEN 'date'
        WHEN t.typcategory = 'E' THEN 'category'
        WHEN t.typcategory = 'I'
            OR t.typname IN ('uuid', 'macaddr', 'macaddr8', 'ean13', 'isbn', 'isbn13', 'issn', 'upc') THEN 'identifier'
        WHEN t.typname IN ('json', 'jsonb') THEN 'json'
        ELSE 'unusable'
    END;
END
$$;

-- The kind and style of each of these columns, in their order. A NULL kind leaves the column out.
-- `kinds` maps a column to its kind, or to 'auto' for the best kind of a column that must not be left out.
CREATE OR REPLACE FUNCTION pgmatch._infer(
    source regclass, columns text[], kinds jsonb DEFAULT '{}', as_owner boolean DEFAULT false
)
RETURNS TABLE (name text, kind text, style text, reason text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET jit = off SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'postgres'
SET TimeZone = 'UTC' SET extra_float_digits = 1 SET lc_monetary = 'C' AS $$
DECLARE
    wrong text;
    hints jsonb;
    neighbours text[];
    c record;
    profile pgmatch._infer_shapes;
    choice text[];
    reading text[];
    items pgmatch._infer_shapes;
    of_items text[];
    separation text;
BEGIN
    -- The last key of a path says what it holds, unless it takes the whole path to tell, as in company->>name.
    SELECT jsonb_object_agg(heading, CASE WHEN of_key = ANY (pgmatch._kinds()) THEN of_key
                                          ELSE pgmatch._infer_hint(heading) END) INTO hints
    FROM unnest(pgmatch._columns_and_paths(source, columns)) AS heading,
        pgmatch._infer_hint(substring(heading, '->>(.*)')) AS of_key;

    SELECT given INTO wrong FROM unnest(columns) AS given WHERE (hints ? given) IS NOT TRUE;
    IF FOUND THEN
        RAISE EXCEPTION '% has no column "%"', source, wrong USING ERRCODE = 'undefined_column',
            HINT = format('Its columns are: %s.', (SELECT string_agg(key, ', ') FROM jsonb_object_keys(hints) AS key));
    END IF;
    PERFORM pgmatch._normalise_check_kind(value) FROM jsonb_each_text(kinds) WHERE value IS DISTINCT FROM 'auto';

    -- A company column may be a contact's employer, but a table of companies says what its names are.
    neighbours := array_remove(
        ARRAY(SELECT value FROM jsonb_each_text(hints)) || (
            SELECT replace(pgmatch._infer_hint(relname), 'organisation', 'organisation_table')
            FROM pg_class WHERE oid = source
        ),
        NULL
    );

    FOR c IN
        WITH wanted AS (
            SELECT given.name, given.position, hints ->> given.name AS hint, kinds ->> given.name AS chosen,
                pgmatch._infer_type(coalesce(a.atttypid, 'text'::regtype)) AS type,
                (SELECT pgmatch._infer_type(typelem) FROM pg_type WHERE oid = a.atttypid AND typcategory = 'A')
                    AS item_type,
                a.attidentity <> '' OR pg_get_expr(d.adbin, d.adrelid) LIKE ANY ('{nextval(%,%uuid%()}') AS is_generated
            FROM unnest(columns) WITH ORDINALITY AS given (name, position)
            LEFT JOIN pg_attribute a ON a.attrelid = source AND a.attname = given.name
            LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
        )
        SELECT w.*, s.sample, s.table_rows
        FROM wanted w
        LEFT JOIN pgmatch._infer_sample(source, ARRAY(
            SELECT DISTINCT u.name FROM wanted u
            WHERE u.chosen IS NOT NULL OR u.type <> 'unusable' AND coalesce(u.hint, '') NOT IN ('secret', 'audit')
        ), as_owner) AS s ON s.name = w.name
        ORDER BY w.position
    LOOP
        name := c.name;
        profile := pgmatch._infer_profile(c.sample);
        reason := pgmatch._infer_exclusion(c.type, c.hint, profile, c.is_generated, c.table_rows);
        choice := CASE
            WHEN c.chosen <> 'auto' THEN ARRAY[c.chosen, 'chosen']
            WHEN c.chosen IS NULL AND reason IS NOT NULL THEN ARRAY[NULL, reason]
            WHEN c.hint = 'alias' AND c.type IN ('text', 'list', 'json') AND (profile.digits < 0.5) IS NOT FALSE
            THEN ARRAY[
                coalesce(pgmatch._infer_alias_kind(source, hints, kinds, as_owner), 'short_text'), 'other names']
            ELSE pgmatch._infer_kind(
                CASE WHEN c.type IN ('json', 'unusable') THEN 'text' ELSE c.type END, c.hint, profile, neighbours
            )
        END;
        IF coalesce(c.chosen, 'auto') = 'auto' AND choice[1] = 'list' THEN
            items := pgmatch._infer_profile(pgmatch._infer_items('list', 'several', c.sample));
            of_items := pgmatch._infer_kind(coalesce(c.item_type, 'text'), c.hint, items, neighbours);
            IF pgmatch._infer_items_stand_alone(of_items[1], c.type = 'list' OR profile.arrays >= 0.8, c.hint) THEN
                choice := of_items;
            END IF;
        END IF;
        -- seen_at, shippedAt: when something happened to the row says nothing of whom it describes.
        IF choice[1] = 'date' AND c.chosen IS NULL AND c.hint IS NULL AND c.name ~ '([_ ][aA][tT]|[a-z]At)$' THEN
            choice := ARRAY[NULL, 'audit column'];
        END IF;
        kind := choice[1];
        separation := pgmatch._infer_separation(kind, c.type, c.hint, c.sample);
        IF separation IS NOT NULL THEN
            profile := pgmatch._infer_profile(pgmatch._infer_items(kind, separation, c.sample));
        END IF;
        reading := pgmatch._infer_style(kind, c.type, profile);
        style := nullif(concat_ws(' ', separation, reading[1]), '');
        reason := concat_ws('; ', choice[2], reading[2]);
        RETURN NEXT;
    END LOOP;
END
$$;
