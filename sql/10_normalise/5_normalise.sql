CREATE OR REPLACE FUNCTION pgmatch._kinds() RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY[
    'given_name', 'family_name', 'full_name', 'organisation', 'address', 'postcode', 'phone', 'email', 'identifier',
    'date', 'number', 'category', 'boolean', 'short_text', 'long_text', 'list', 'latitude', 'longitude'
];

-- True when lower-casing is all that the value's words need.
CREATE OR REPLACE FUNCTION pgmatch._normalise_is_plain(value text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value COLLATE "C" ~ '^[A-Za-z0-9]+(?: [A-Za-z0-9]+)*$'
    AND NOT pgmatch._normalise_is_placeholder(lower(value COLLATE "C"));

-- The two halves of an ISO date. The planner turns these into hash tables, which are quicker than a pattern.
CREATE OR REPLACE FUNCTION pgmatch._normalise_years() RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT generate_series(1900, 2050)::text);

CREATE OR REPLACE FUNCTION pgmatch._normalise_days() RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT to_char(generate_series(timestamp '2001-01-01', '2001-12-31', '1 day'), '-MM-DD'));

-- The form in which a value is compared; NULL is no evidence. It runs in users' writes, so it must never raise.
--
-- The planner inlines it and keeps only the branch of a constant kind, provided that it has no SET clause, is not
-- STRICT, and is given a cheap expression as the value. Each fast path returns what its helper would.
CREATE OR REPLACE FUNCTION pgmatch._normalise(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN coalesce(octet_length(value), 0) = 0 THEN NULL
    WHEN kind IN ('given_name', 'family_name', 'full_name') THEN CASE
        WHEN pgmatch._normalise_is_plain(value)
            AND (kind = 'family_name' OR NOT pgmatch._normalise_has_title(lower(value COLLATE "C")))
            THEN lower(value COLLATE "C")
        ELSE pgmatch._normalise_person(kind, value COLLATE "C")
    END
    WHEN kind = 'address' THEN pgmatch._normalise_address(CASE
        WHEN pgmatch._normalise_is_plain(value) THEN lower(value COLLATE "C")
        ELSE pgmatch._normalise_words(value COLLATE "C")
    END)
    WHEN kind IN ('postcode', 'identifier') THEN CASE
        WHEN value COLLATE "C" ~ '^[0-9]{1,6}$' AND ltrim(value, '09') COLLATE "C" <> '' THEN value COLLATE "C"
        ELSE pgmatch._normalise_code(kind, value COLLATE "C")
    END
    WHEN kind = 'phone' THEN CASE
        WHEN value COLLATE "C" ~ '^[(]?[2-9][0-9][0-9][-) .]*[0-9]{3}[- .]?[0-9]{4}$'
            AND right(value COLLATE "C", 4)
                NOT IN ('1111', '2222', '3333', '4444', '5555', '6666', '7777', '8888', '9999')
            THEN translate(value COLLATE "C", '-() .', '')
        WHEN ltrim(value COLLATE "C", '0-() ') <> '' THEN pgmatch._normalise_phone(value COLLATE "C")
    END
    WHEN kind = 'email' THEN CASE
        WHEN value COLLATE "C" ~ '^[A-Za-z0-9][-+._A-Za-z0-9]{2,}@[-.A-Za-z0-9]+$'
            AND NOT pgmatch._normalise_is_nobody(split_part(lower(value COLLATE "C"), '@', 1))
            THEN lower(value COLLATE "C")
        WHEN lower(value COLLATE "C") <> 'n/a' THEN pgmatch._normalise_email(value COLLATE "C")
    END
    WHEN kind = 'date' THEN CASE
        WHEN pgmatch._normalise_is_no_date(value) THEN NULL
        WHEN left(value COLLATE "C", -6) = ANY (pgmatch._normalise_years())
            AND right(value COLLATE "C", 6) = ANY (pgmatch._normalise_days()) THEN value COLLATE "C"
        ELSE pgmatch._normalise_date(style, value COLLATE "C")
    END
    WHEN kind = 'number' THEN CASE
        WHEN value COLLATE "C" ~ '^[1-9][0-9]{0,17}(?:[.][0-9]?[1-9])?$' THEN value COLLATE "C"
        ELSE pgmatch._normalise_number(style, value COLLATE "C")::text
    END
    WHEN kind = 'latitude' THEN pgmatch._normalise_coordinate(90, value COLLATE "C")::text
    WHEN kind = 'longitude' THEN pgmatch._normalise_coordinate(180, value COLLATE "C")::text
    WHEN kind = 'boolean' THEN '{
        "t": "t", "true": "t", "y": "t", "yes": "t", "1": "t", "1.0": "t", "on": "t", "x": "t", "ja": "t", "j": "t",
        "wahr": "t", "oui": "t", "vrai": "t", "si": "t", "sim": "t",
        "f": "f", "false": "f", "n": "f", "no": "f", "0": "f", "0.0": "f", "off": "f", "nein": "f", "nee": "f",
        "falsch": "f", "non": "f", "faux": "f", "nao": "f"
    }'::jsonb ->> btrim(pgmatch._normalise_case(value))
    WHEN kind = 'list' THEN pgmatch._normalise_list(style, value COLLATE "C")
    WHEN pgmatch._normalise_is_plain(value) THEN lower(value COLLATE "C")
    ELSE pgmatch._normalise_words(value COLLATE "C")
END;

CREATE OR REPLACE FUNCTION pgmatch._normalise_check_kind(kind text) RETURNS void
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF (kind = ANY (pgmatch._kinds())) IS NOT TRUE THEN
        RAISE EXCEPTION '"%" is not a kind of field', kind USING ERRCODE = 'invalid_parameter_value',
            HINT = format('The kinds are: %s.', array_to_string(pgmatch._kinds(), ', '));
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch.normalise(value text, kind text, style text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgmatch._normalise_check_kind(kind);
    RETURN pgmatch._normalise(kind, style, value);
END
$$;
COMMENT ON FUNCTION pgmatch.normalise IS 'The form in which a value of this kind is compared; NULL is no evidence.';
