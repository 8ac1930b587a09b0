-- A record with several values in a field is found through its readings: rows that hold one value in each field.
-- Reading 1 has each field's first value, reading 2 its second, and so on. Most records are their own only reading.

CREATE OR REPLACE FUNCTION pgmatch._is_plain(norm text[]) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN NOT pgmatch._has_several(array_to_string(norm, ''));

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
            own := pgmatch._values(record_norm[field]);
            most := greatest(most, cardinality(own));
            norm[field] := nullif(coalesce(own[number], own[1]), '');
            fresh[field] := nullif(norm[field], first[field]);
        END LOOP;
        first := coalesce(first, norm);
        RETURN NEXT;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._readings(record_norm text[]) RETURNS TABLE (norm text[], fresh text[])
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT record_norm, record_norm WHERE pgmatch._is_plain(record_norm)
    UNION ALL
    SELECT * FROM pgmatch._split_readings(record_norm) WHERE NOT pgmatch._is_plain(record_norm)
$$;

CREATE OR REPLACE FUNCTION pgmatch._first_reading(record_norm text[]) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN pgmatch._is_plain(record_norm) THEN record_norm
    ELSE (SELECT norm FROM pgmatch._split_readings(record_norm) LIMIT 1)
END;
