-- Several values in one field: aliases, former names, a home and a work phone.
--
-- A record holds them in one text, with a line feed between each two. No normalised value has one of its own.
-- A value that is no evidence keeps its place, empty, so that the second street stays beside the second postcode.

-- The values of a normalised field. A missing one is ''.
CREATE OR REPLACE FUNCTION pgmatch._values(norm text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN string_to_array(norm, E'\n');

CREATE OR REPLACE FUNCTION pgmatch._has_several(norm text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN strpos(norm, E'\n') > 0;

-- The reverse of _values. It is NULL if all are missing. A last one that is missing keeps its place too, since a
-- field that has run out of values would repeat its first.
CREATE OR REPLACE FUNCTION pgmatch._join_values(norms text[]) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN '' <> ANY (norms) THEN array_to_string(norms, E'\n', '') END;

-- A style is a word for how one value is written, such as "dmy". It may follow one that says how several are separated.
CREATE OR REPLACE FUNCTION pgmatch._is_several(style text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN starts_with(style, 'several');

CREATE OR REPLACE FUNCTION pgmatch._style_of_one(style text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN pgmatch._is_several(style) THEN nullif(split_part(style, ' ', 2), '') ELSE style END;

-- The values in a cell, as they were written. Arrays are read in PostgreSQL's and JSON's forms, even when cut short.
CREATE OR REPLACE FUNCTION pgmatch._split_cell(kind text, style text, cell text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF cell LIKE '{%' AND pg_input_is_valid(cell, 'text[]') AND cell NOT LIKE '{{%' THEN
        RETURN cell::text[];
    ELSIF cell LIKE '["%' AND pg_input_is_valid(cell, 'jsonb') THEN
        RETURN pgmatch._texts(cell::jsonb);
    ELSIF cell LIKE '{%' OR cell LIKE '[%' AND (cell LIKE '%]' OR substr(cell, 2, 1) IN ('"', '''')) THEN
        RETURN ARRAY(
            SELECT btrim((regexp_matches(cell, $re$ *"(?:[^"\\]|\\.)*"| *'[^']*'|[^][{},"]+$re$, 'g'))[1], ' "'''));
    END IF;
    IF starts_with(style, 'several_by_commas') THEN
        cell := replace(cell, ',', '|');
    END IF;
    -- A slash may also follow an area code, so it needs a whole number on both sides.
    IF kind = 'phone' AND strpos(cell, '/') > 0 THEN
        cell := regexp_replace(cell COLLATE "C", '((?:[0-9][^0-9/]*){7})/(?=(?:[^0-9/]*[0-9]){7})', E'\\1|', 'g');
    END IF;
    IF kind <> 'address' THEN
        cell := replace(cell, E'\n', '|');
    END IF;
    -- The semicolon of "&amp;" separates nothing.
    RETURN string_to_array(replace(replace(cell, '&amp;', '&'), ';', '|'), '|');
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_several(kind text, style text, cell text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    style_of_one constant text := pgmatch._style_of_one(style);
    pattern constant text := @domain:patterns@ ->> kind;
    items constant text[] := (pgmatch._split_cell(kind, style, cell))[:pgmatch._limit('values')];
    norms text[] := '{}';
    item text;
BEGIN
    FOREACH item IN ARRAY items LOOP
        item := btrim(item, E' \r');
        item := pgmatch._normalise(kind, style_of_one, item);
        -- Splitting "Roth, Jana <jana@x.test>" leaves a piece that is no email address.
        norms := norms || CASE WHEN cardinality(items) = 1 OR pattern IS NULL OR item ~ pattern THEN item END;
    END LOOP;
    RETURN pgmatch._join_values(norms);
END
$$;

-- Whether two fields have a value in common; NULL if either has none.
CREATE OR REPLACE FUNCTION pgmatch._share_a_value(one text, other text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN one = other OR array_remove(pgmatch._values(one), '') && pgmatch._values(other);

-- Moves the values of columns such as phone2 and maiden_name into the fields that they are further values of.
-- `pools` is as _infer_pools gives it. Where names are in parts, a whole alias gives each part its first or last word.
-- The fields `in_step` keep as many places as the fullest of them, so a former street never gets the present postcode.
CREATE OR REPLACE FUNCTION pgmatch._pool(pools integer[], kinds text[], in_step integer[], norm text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    moved constant text[] := norm;
    pool integer[];
    further text;
    field integer;
    places integer := 0;
BEGIN
    FOREACH pool SLICE 1 IN ARRAY pools LOOP
        further := CASE
            WHEN kinds[pool[1]] = kinds[pool[2]] THEN moved[pool[1]]
            ELSE pgmatch._name_parts(kinds[pool[2]], moved[pool[1]])
        END;
        norm[pool[2]] := concat(norm[pool[2]], E'\n', further);
        norm[pool[1]] := NULL;
    END LOOP;
    FOREACH field IN ARRAY in_step LOOP
        places := greatest(places, cardinality(pgmatch._values(rtrim(norm[field], E'\n'))));
    END LOOP;
    FOREACH pool SLICE 1 IN ARRAY pools LOOP
        norm[pool[2]] := CASE WHEN places > 1 AND pool[2] = ANY (in_step)
                              THEN pgmatch._join_values((pgmatch._values(norm[pool[2]]))[:places])
                              ELSE nullif(rtrim(norm[pool[2]], E'\n'), '') END;
    END LOOP;
    RETURN norm;
END
$$;

-- The given or the family names in some whole names. A name of one word is taken for a given name.
CREATE OR REPLACE FUNCTION pgmatch._name_parts(kind text, whole_names text) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN pgmatch._add_spellings(kind, pgmatch._join_values(ARRAY(
        SELECT CASE WHEN kind = 'given_name' THEN split_part(name, ' ', 1)
                    WHEN strpos(name, ' ') > 0 THEN split_part(name, ' ', -1) END
        FROM unnest(pgmatch._values(whole_names)) value, pgmatch._original(value) name)));
END
$$;
