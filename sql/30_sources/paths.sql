-- Paths into json and jsonb columns, such as extra->>born or extra->home->>town. They stand wherever a matched,
-- carried, filtering or blocking column does. A column that really has such a name wins.

CREATE OR REPLACE FUNCTION pgmatch._path_column(name text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT split_part(name, '->', 1) $$;

-- A key may be in single quotes, as SQL writes it.
CREATE OR REPLACE FUNCTION pgmatch._path_keys(name text) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(SELECT regexp_replace(key, '^''(.*)''$', '\1')
        FROM unnest((regexp_split_to_array(name, '->>?'))[2:]) key)
$$;

CREATE OR REPLACE FUNCTION pgmatch._holds_json(relation regclass, column_name text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT coalesce(pgmatch._base_type(relation, column_name) IN ('json'::regtype, 'jsonb'::regtype), false)
$$;

-- A path names a column of the golden view, so it must be no longer than a column's name.
CREATE OR REPLACE FUNCTION pgmatch._is_path(relation regclass, name text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF (name ~ '->>[^>]' AND octet_length(name) <= 63) IS NOT TRUE THEN
        RETURN false;
    END IF;
    RETURN name <> ALL (pgmatch._column_names(relation)) AND pgmatch._holds_json(relation, pgmatch._path_column(name));
END $$;

-- The table's columns, and then those of `named` that are paths into them.
CREATE OR REPLACE FUNCTION pgmatch._columns_and_paths(relation regclass, named text[]) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._column_names(relation) || ARRAY(
        SELECT name FROM unnest(named) WITH ORDINALITY n(name, at) WHERE pgmatch._is_path(relation, name)
        GROUP BY name ORDER BY min(at))
$$;

-- What a column or path is called now, by the names that _current_columns gives. NULL if it was dropped.
CREATE OR REPLACE FUNCTION pgmatch._present_name(names jsonb, name text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(names ->> name, (names ->> pgmatch._path_column(name)) || substr(name, strpos(name, '->')))
$$;

-- The SQL for a column or path of the FROM item t. NULL for a path whose column no longer holds JSON, since handing
-- that to a JSON function could call a cast that the table's owner wrote.
CREATE OR REPLACE FUNCTION pgmatch._value_sql(relation regclass, name text) RETURNS text
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    IF strpos(name, '->>') = 0 THEN
        RETURN 't.' || quote_ident(name);
    ELSIF name = ANY (pgmatch._column_names(relation)) THEN
        RETURN 't.' || quote_ident(name);
    ELSIF NOT pgmatch._is_path(relation, name) THEN
        RETURN NULL;
    END IF;
    -- A json value may hold \u0000, which makes every extraction from it fail.
    RETURN format(CASE pgmatch._base_type(relation, pgmatch._path_column(name))
        WHEN 'jsonb'::regtype THEN 'jsonb_extract_path_text(t.%I, VARIADIC %L::text[])'
        ELSE 'CASE WHEN pg_input_is_valid(concat(t.%1$I), ''jsonb'')
              THEN json_extract_path_text(t.%1$I, VARIADIC %2$L::text[]) END' END,
        pgmatch._path_column(name), pgmatch._path_keys(name));
END $$;

-- The paths that a tenth of the first rows have a value at, two levels deep, with the caller's rights.
CREATE OR REPLACE FUNCTION pgmatch._common_paths(relation regclass, column_name text) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    paths text[];
BEGIN
    EXECUTE format($sql$
        WITH sample AS MATERIALIZED (
            SELECT %1$I::jsonb AS document FROM %2$s
            WHERE CASE WHEN pg_column_size(%1$I) < 100000 THEN pg_input_is_valid(concat(%1$I), 'jsonb') END LIMIT 500
        ), member AS (
            SELECT m.* FROM sample, jsonb_each(CASE jsonb_typeof(document) WHEN 'object' THEN document END) m
        ), leaf AS (
            SELECT ARRAY[key] AS keys, '->>' || key AS path, value FROM member
            UNION ALL
            SELECT ARRAY[m.key, n.key], '->' || m.key || '->>' || n.key, n.value
            FROM member m, jsonb_each(CASE jsonb_typeof(m.value) WHEN 'object' THEN m.value END) n)
        SELECT ARRAY(
            SELECT $1 || path FROM leaf WHERE jsonb_typeof(value) NOT IN ('object', 'null') GROUP BY keys, path
            HAVING count(*) >= 0.1 * (SELECT count(*) FROM sample)
               AND pgmatch._path_keys($1 || path) = keys AND pgmatch._is_path($2, $1 || path)
            ORDER BY count(*) DESC, path LIMIT 20)
        $sql$, column_name, relation) INTO paths USING column_name, relation;
    RETURN paths;
END $$;
