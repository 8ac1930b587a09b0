-- A record with several values in a field is found through its readings: rows that hold one value in each field.
-- Reading 1 has each field's first value, reading 2 its second, and so on. Most records are their own only reading.
-- A value in another script is read by its Latin spelling.

CREATE OR REPLACE FUNCTION pgmatch._is_plain(norm text[]) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN array_to_string(norm, '') COLLATE "C" NOT LIKE ALL (ARRAY[E'%\n%', E'%\t%']);

-- Chinese and Thai have no spaces, and say more in their own letters, so such a value is read both ways.
CREATE OR REPLACE FUNCTION pgmatch._read_values(norm text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    value text;
    own text[];
    latin text[];
BEGIN
    FOREACH value IN ARRAY pgmatch._values(norm) LOOP
        IF value COLLATE "C" ~ $re$[\u0e00-\u0eff\u4e00-\u9fff].*\t$re$ THEN
            own := own || pgmatch._original(value);
            latin := latin || pgmatch._latin(value);
        ELSE
            own := own || pgmatch._latin(value);
        END IF;
    END LOOP;
    RETURN own || latin;
END
$$;

-- A field that has run out of values repeats its first. `fresh` is the reading without those repeats.
CREATE OR REPLACE FUNCTION pgmatch._split_readings(record_norm text[]) RETURNS TABLE (norm text[], fresh text[])
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE ROWS 2 AS $$
DECLARE
    first text[];
    number integer := 0;
    most integer := 1;
    own text[];
BEGIN
    WHILE number < most LOOP
        number := number + 1;
        FOR field IN 1 .. cardinality(record_norm) LOOP
            own := CASE WHEN octet_length(record_norm[field]) > length(record_norm[field])
                        THEN pgmatch._read_values(record_norm[field]) ELSE pgmatch._values(record_norm[field]) END;
            most := greatest(most, cardinality(own));
            norm[field] := nullif(coalesce(own[number], own[1]), '');
            fresh[field] := nullif(norm[field], first[field]);
        END LOOP;
        first := coalesce(first, norm);
        RETURN NEXT;
    END LOOP;
END
$$;

-- A caller with many records says which are `plain`, which saves finding that out twice.
CREATE OR REPLACE FUNCTION pgmatch._readings(record_norm text[], plain boolean DEFAULT NULL)
RETURNS TABLE (norm text[], fresh text[])
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT record_norm, record_norm WHERE coalesce(plain, pgmatch._is_plain(record_norm))
    UNION ALL
    SELECT * FROM pgmatch._split_readings(record_norm) WHERE NOT coalesce(plain, pgmatch._is_plain(record_norm))
$$;

CREATE OR REPLACE FUNCTION pgmatch._first_reading(record_norm text[]) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN pgmatch._is_plain(record_norm) THEN record_norm
    ELSE (SELECT norm FROM pgmatch._split_readings(record_norm) LIMIT 1)
END;
