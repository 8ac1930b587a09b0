-- Normalisation of dates and numbers. A pattern vouches for every cast, so none raises and none reads DateStyle.

CREATE OR REPLACE FUNCTION pgmatch._normalise_month(word text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(@domain:months@ ->> left(word, 4), @domain:months@ ->> left(word, 3));

-- The runs of digits and of letters.
CREATE OR REPLACE FUNCTION pgmatch._normalise_date_words(value text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF ltrim(value, '0123456789/-. ') = '' THEN
        RETURN array_remove(string_to_array(replace(replace(replace(value, '/', ' '), '-', ' '), '.', ' '), ' '), '');
    END IF;
    RETURN ARRAY(SELECT (regexp_matches(value, '[0-9]+|[a-z]+', 'g'))[1]);
END
$$;

-- YYYY-MM-DD, or NULL when the value is no day of the calendar. The style decides only what the value leaves open.
CREATE OR REPLACE FUNCTION pgmatch._normalise_day(style text, value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    word text;
    parts text[] := '{}';
    month text;
    y int;
    m int;
    d int;
BEGIN
    value := pgmatch._normalise_case(value);
    value := pgmatch._normalise_whole(value);
    -- The time of day goes, with all that follows it but a year, as in "Tue Sep 16 10:00:00 2014".
    IF strpos(value, ':') > 0 THEN
        value := regexp_replace(value, '[ t][0-9]{1,2}:[0-9][0-9][0-9:.]*(?: [a-z]+)?( [0-9]{4}$)?.*', E'\\1');
    END IF;
    FOREACH word IN ARRAY pgmatch._normalise_date_words(value) LOOP
        IF word < 'a' THEN
            parts := parts || word;
        ELSE
            month := coalesce(pgmatch._normalise_month(word), month);
        END IF;
    END LOOP;

    IF month IS NOT NULL THEN
        parts := parts[:1] || month || parts[2:];
        style := 'dmy';
    ELSIF cardinality(parts) = 1 AND length(parts[1]) = 8 THEN
        word := parts[1];
        parts := CASE
            WHEN left(word, 2) IN ('18', '19', '20') AND substr(word, 5, 2) <= '12' OR substr(word, 5, 2) < '18'
                THEN ARRAY[left(word, 4), substr(word, 5, 2), right(word, 2)]
            WHEN style IS NOT NULL THEN ARRAY[left(word, 2), substr(word, 3, 2), right(word, 4)]
        END;
    END IF;
    IF cardinality(parts) IS DISTINCT FROM 3 OR greatest(length(parts[1]), length(parts[2]), length(parts[3])) > 4 THEN
        RETURN NULL;
    END IF;

    IF length(parts[1]) = 4 OR parts[1]::int > 31 THEN
        parts := ARRAY[parts[3], parts[2], parts[1]];
    ELSIF parts[1]::int <= 12
        AND (parts[2]::int > 12 OR style = 'mdy' OR style IS NULL AND strpos(value, '.') = 0)
    THEN
        parts := ARRAY[parts[2], parts[1], parts[3]];
    END IF;
    d := parts[1];
    m := parts[2];
    y := parts[3];
    IF length(parts[3]) = 2 THEN
        y := y + CASE WHEN y < 35 THEN 2000 ELSE 1900 END;
    ELSIF length(parts[3]) <> 4 THEN
        RETURN NULL;
    END IF;
    IF y = 0 OR m NOT BETWEEN 1 AND 12 OR d NOT BETWEEN 1 AND 31 THEN
        RETURN NULL;
    END IF;
    RETURN CASE
        WHEN extract(day FROM make_date(y, m, 1) + (d - 1)) = d
        THEN lpad(y::text, 4, '0') || '-' || lpad(m::text, 2, '0') || '-' || lpad(d::text, 2, '0')
    END;
END
$$;

-- YYYY or YYYY-MM for a value that gives no day, or that has zeros in its place.
CREATE OR REPLACE FUNCTION pgmatch._normalise_part_of_date(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    part text;
    years text[] := '{}';
    others text[] := '{}';
BEGIN
    value := pgmatch._normalise_case(value);
    FOREACH part IN ARRAY pgmatch._normalise_date_words(pgmatch._normalise_whole(value)) LOOP
        IF part >= 'a' THEN
            part := pgmatch._normalise_month(part);
        END IF;
        IF length(part) = 4 AND part BETWEEN '1000' AND '2199' THEN
            years := years || part;
        ELSIF ltrim(part, '0') <> '' THEN
            others := others || part;
        END IF;
    END LOOP;
    RETURN CASE
        WHEN cardinality(years) <> 1 OR cardinality(others) > 1 THEN NULL
        WHEN others = '{}' THEN years[1]
        WHEN others[1] ~ '^(?:0?[1-9]|1[0-2])$' THEN years[1] || '-' || lpad(others[1], 2, '0')
    END;
END
$$;

-- A spreadsheet that loses a date's format leaves its serial number: the days since 1899-12-30, with the time of day
-- as a fraction. These are the numbers of 1906 to 2099. Smaller ones are taken for years.
CREATE OR REPLACE FUNCTION pgmatch._normalise_serial_day(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN value COLLATE "C" ~ '^(?:[1-9][0-9]{4}(?:[.,][0-9]+)?|[2-9][0-9]{3})$' THEN CASE
        WHEN left(value, 5)::int BETWEEN 2200 AND 73050
        THEN to_char((date '1899-12-30' + left(value, 5)::int)::timestamp, 'YYYY-MM-DD') END
    END;
END
$$;

-- The first and last days of spreadsheets, SQL Server and programming languages.
CREATE OR REPLACE FUNCTION pgmatch._normalise_is_no_date(day text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN day COLLATE "C" IN (
    '1900-01-01', '1899-12-30', '1899-12-31', '1753-01-01', '0001-01-01', '1111-11-11', '2999-12-31', '9999-01-01',
    '9999-09-09', '9999-12-31', 'infinity', 'nat'
);

CREATE OR REPLACE FUNCTION pgmatch._normalise_date(style text, value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    day text := coalesce(pgmatch._normalise_serial_day(value), pgmatch._normalise_day(style, value),
                         pgmatch._normalise_part_of_date(value), pgmatch._normalise_code('date', value));
BEGIN
    RETURN CASE WHEN NOT pgmatch._normalise_is_no_date(day) THEN day END;
END
$$;

-- The two halves of an ISO date. The planner turns these into hash tables, which are quicker than a pattern.
CREATE OR REPLACE FUNCTION pgmatch._normalise_years() RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT generate_series(1900, 2050)::text);

CREATE OR REPLACE FUNCTION pgmatch._normalise_days() RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT to_char(generate_series(timestamp '2001-01-01', '2001-12-31', '1 day'), '-MM-DD'));

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_date(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN pgmatch._normalise_is_no_date(value) THEN NULL
    WHEN left(value COLLATE "C", -6) = ANY (pgmatch._normalise_years())
        AND right(value COLLATE "C", 6) = ANY (pgmatch._normalise_days()) THEN value COLLATE "C"
    ELSE pgmatch._normalise_date(style, value COLLATE "C")
END;

-- The symbol of the unit of measure that ends a value, or NULL.
CREATE OR REPLACE FUNCTION pgmatch._normalise_unit(value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN @domain:units@ -> lower(substring(value COLLATE "C" FROM '[0-9] ?([A-Za-z]+)[.]?$')) ->> 'symbol';

-- What a number in one unit is multiplied by to give it in another. It is 1 unless both measure the same.
CREATE OR REPLACE FUNCTION pgmatch._normalise_conversion(given text, wanted text) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN @domain:units@ -> given -> 'measures' = @domain:units@ -> wanted -> 'measures'
    THEN (@domain:units@ -> given -> 'size')::numeric(40, 20) / (@domain:units@ -> wanted -> 'size')::numeric
    ELSE 1
END;

-- The one number in a value, whatever currency or unit surrounds it. A duration such as 3:20 counts in seconds.
-- A style is `comma`, a unit to convert others to, or both, as in `comma_kg`.
CREATE OR REPLACE FUNCTION pgmatch._normalise_number(style text, value text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    digits text;
    before text;
    exponent text;
    mark text;
    decimals text;
    usual_unit constant text := split_part(style, '_', -1);
    number numeric := 0;
BEGIN
    value := btrim(pgmatch._normalise_case(value));
    IF length(value) > 100 THEN
        RETURN NULL;
    END IF;
    IF strpos(value, ':') > 0 AND value ~ '^[0-9]+(?::[0-5][0-9]){1,2}$' THEN
        FOREACH digits IN ARRAY string_to_array(value, ':') LOOP
            number := number * 60 + digits::numeric;
        END LOOP;
        RETURN CASE WHEN number < 1e30 THEN number END;
    END IF;
    digits := substring(value FROM '[0-9]+(?:[.,][0-9]+|[ ''][0-9]{3})*(?:e[-+]?[0-9]{1,2})?');
    before := left(value, strpos(value, digits) - 1);
    IF digits IS NULL OR substr(value, length(before || digits) + 1) ~ '[0-9]' THEN
        RETURN NULL;
    END IF;
    exponent := coalesce(nullif(split_part(digits, 'e', 2), ''), '0');
    digits := CASE WHEN before IN ('.', '-.', '$.') THEN '0.' ELSE '' END
        || translate(split_part(digits, 'e', 1), ' ''', '');

    -- Only a lone mark before exactly three digits, as in 1,234, needs the style to tell what it is.
    mark := right(rtrim(digits, '0123456789'), 1);
    decimals := CASE WHEN mark = '' THEN '' ELSE split_part(digits, mark, -1) END;
    IF mark <> '' AND split_part(digits, mark, 3) <> '' THEN
        IF length(decimals) <> 3 THEN
            RETURN NULL;
        END IF;
        decimals := '';
    ELSIF length(decimals) = 3 AND length(digits) <= 7 AND left(digits, 1) <> '0' AND style IS DISTINCT FROM 'either'
        AND (mark = ',') <> (starts_with(style, 'comma') IS TRUE)
    THEN
        decimals := '';
    END IF;
    number := round((translate(digits, '.,', '') || 'e' || exponent::int - length(decimals))::numeric, 30);
    IF @domain:units@ ? usual_unit AND pgmatch._normalise_unit(value) <> usual_unit THEN
        number := round(number * pgmatch._normalise_conversion(pgmatch._normalise_unit(value), usual_unit), 9);
    END IF;
    -- The bound keeps every number within a 32-bit float.
    RETURN CASE
        WHEN number >= 1e30 THEN NULL
        WHEN left(before, 1) = '-' OR right(before, 2) IN (' -', '$-') THEN -trim_scale(number)
        ELSE trim_scale(number)
    END;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_number(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN value COLLATE "C" ~ '^[1-9][0-9]{0,17}(?:[.][0-9]?[1-9])?$' THEN value COLLATE "C"
    ELSE pgmatch._normalise_number(style, value COLLATE "C")::text
END;

-- Decimal degrees, or degrees, minutes and seconds. Zero is what a failed geocoder writes.
CREATE OR REPLACE FUNCTION pgmatch._normalise_coordinate(bound int, value text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    degrees numeric := pgmatch._normalise_number('either', value);
    parts text[];
BEGIN
    value := btrim(lower(value));
    IF degrees IS NULL THEN
        parts := regexp_match(value, '^[^0-9]*([0-9]{1,3})[^0-9.,]+([0-5]?[0-9](?:[.][0-9]{1,9})?)'
            '(?:[^0-9.,]+([0-5]?[0-9](?:[.][0-9]{1,9})?))?[^0-9]*$');
        degrees := parts[1]::numeric + parts[2]::numeric / 60 + coalesce(parts[3]::numeric, 0) / 3600;
    END IF;
    IF left(value, 1) IN ('-', 's', 'w') OR right(value, 1) IN ('s', 'w') THEN
        degrees := -abs(degrees);
    END IF;
    RETURN CASE WHEN abs(degrees) <= bound THEN nullif(trim_scale(round(degrees, 7)), 0) END;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_coordinate(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pgmatch._normalise_coordinate(CASE kind WHEN 'latitude' THEN 90 ELSE 180 END, value COLLATE "C")::text;
