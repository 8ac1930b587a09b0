-- Which columns hold several values of a kind, and which hold further values of another column.

-- The values in a sample's cells, one by one.
CREATE OR REPLACE FUNCTION pgmatch._infer_items(kind text, style text, sample text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(
    SELECT btrim(item) FROM unnest(sample) cell, unnest(pgmatch._split_cell(kind, style, cell)) item
    WHERE btrim(item) <> '' LIMIT 200);

-- The style of a column of this kind whose cells hold several values, or NULL if they hold one.
-- A comma separates only values that never have one, and aliases, unless those are written "Roth, Jana".
CREATE OR REPLACE FUNCTION pgmatch._infer_separation(kind text, type text, hint text, sample text[]) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN kind IS NULL OR kind = 'list' THEN NULL
        WHEN type = 'list' OR arrays >= 0.8 THEN 'several'
        WHEN kind = ANY (@kinds:no_separators@) THEN CASE WHEN any_cut THEN 'several_by_commas' END
        WHEN hint = 'alias' AND separated = 0 AND (kind = 'given_name' OR listed >= 0.1) THEN 'several_by_commas'
        WHEN hint = 'alias' OR kind = ANY (@kinds:often_several@) AND separated >= 0.1 THEN 'several'
    END
    FROM (
        SELECT coalesce(avg((cell ~ '[^ ] *[|;] *[^ ]' AND cell !~ '&#?[a-z0-9]+;'
                             OR kind <> 'address' AND cell ~ '\n.')::integer), 0) AS separated,
               avg((cell LIKE ANY (ARRAY['[%]', '["%', '{%}']))::integer) AS arrays,
               bool_or(cardinality(pgmatch._split_cell(kind, 'several_by_commas', cell)) > 1) AS any_cut,
               avg((cell ~ ',.*,|^[^,]+ [^,]+, ?[^, ]+ [^,]+$' AND cell !~ '^[^a-z]+,')::integer) AS listed
        FROM unnest(sample COLLATE "C") cell) shares
$$;

-- Whether a column's items, which look like this kind, are each a value of that kind. If not, they are a `list`:
-- the authors of a paper are not its aliases.
CREATE OR REPLACE FUNCTION pgmatch._infer_items_stand_alone(kind text, is_array boolean, hint text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN kind = ANY (@kinds:no_separators@) OR kind = 'date' THEN true
    WHEN hint IN ('list', 'person', 'long_text', 'category', 'industry', 'product', 'title') THEN false
    WHEN kind = 'short_text' THEN is_array AND hint IN ('short_text', 'name', 'label')
    WHEN is_array THEN hint IS NOT NULL OR kind = 'address'
    ELSE hint IS NOT NULL AND kind = ANY (@kinds:often_several@)
END;

-- The kind of a table's aliases, which is that of its names.
CREATE OR REPLACE FUNCTION pgmatch._infer_alias_kind(source regclass, hints jsonb, kinds jsonb, as_owner boolean)
RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    naming constant text[] := '{name,full_name,given_name,family_name,organisation,product,title,person,label}';
BEGIN
    RETURN (
        SELECT CASE WHEN i.kind = ANY (@kinds:name_part@) THEN 'full_name' ELSE i.kind END
        FROM pgmatch._infer(source, ARRAY(SELECT key FROM jsonb_each_text(hints) WHERE value = ANY (naming)),
                            kinds, as_owner) i
        WHERE i.kind = ANY (@kinds:name_part@ || @kinds:whole_name@ || @kinds:names_things@)
        ORDER BY array_position(naming, hints ->> i.name), i.name LIMIT 1);
END
$$;

-- {{field, the field that it holds further values of}, ...} by position, or NULL if there are none.
-- Such a field has the role `alternative`, or is an earlier phone's or email's heading with another number.
-- It joins the field of its kind whose heading is within its own, or else the first. `trusted` fields stay apart.
CREATE OR REPLACE FUNCTION pgmatch._infer_pools(fields text[], kinds text[], roles jsonb, trusted text[])
RETURNS integer[]
LANGUAGE sql STABLE AS $$
    WITH field AS (
        SELECT at::integer, name, stem, kind, roles -> name AS own_roles, roles -> name ? 'alternative' AS marked,
               kind = ANY (@kinds:no_separators@) AND at > min(at) OVER (PARTITION BY kind, stem) AS numbered
        FROM unnest(fields, kinds) WITH ORDINALITY f(name, kind, at), translate(lower(name), '0123456789 _', '') stem
        WHERE name <> ALL (trusted)
    ), judged AS (
        -- Of a home and a work phone, the first stands for both.
        SELECT *, numbered OR marked AND (bool_or(NOT marked) OVER alike OR at > min(at) OVER alike
                                          OR kind = 'full_name' AND kinds @> @kinds:name_part@) AS is_further
        FROM field WINDOW alike AS (PARTITION BY kind)
    )
    SELECT array_agg(ARRAY[further.at, main.at] ORDER BY further.at, main.at)
    FROM judged further, LATERAL (
        SELECT DISTINCT ON (m.kind) m.at FROM judged m
        WHERE NOT m.is_further AND CASE
            WHEN further.kind = 'full_name' AND pgmatch._infer_hint(further.name) = 'alias'
                 AND kinds @> @kinds:name_part@ THEN m.kind = ANY (@kinds:name_part@)
            -- A former city is no further name.
            WHEN further.kind = 'short_text'
                THEN m.kind = further.kind AND m.own_roles ?| pgmatch._texts(further.own_roles - 'alternative')
            ELSE m.kind = further.kind END
        ORDER BY m.kind, strpos(further.stem, m.stem) > 0 DESC, m.at) main
    WHERE further.is_further
$$;
