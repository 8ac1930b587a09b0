CREATE OR REPLACE FUNCTION pgmatch._kinds() RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN @domain:kinds@;

-- The form in which a value is compared; NULL is no evidence. It runs in users' writes, so it must never raise.
--
-- Each kind names its own function, `_normalise_as_...`, in pgmatch/domain/kinds. The planner inlines both functions
-- and keeps only the branch of a constant kind, provided that neither has a SET clause or is STRICT, and that the value
-- is a cheap expression. Most of them have a fast path, which returns what their slower helper would.
CREATE OR REPLACE FUNCTION pgmatch._normalise(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN coalesce(octet_length(value), 0) = 0 THEN NULL
    WHEN pgmatch._is_several(style) THEN pgmatch._normalise_several(kind, style, value)
    @domain:normalisers@
END;

-- It is not inlined, since every transaction that writes a row would then set up all the normalisers twice.
CREATE OR REPLACE FUNCTION pgmatch._spelt_form(kind text, style text, value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN pgmatch._add_spellings(kind, pgmatch._normalise(kind, style, value));
END
$$;

-- What a record holds for a value: its normal form, and for another script its Latin spelling too.
CREATE OR REPLACE FUNCTION pgmatch._stored_form(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN kind = ANY (@kinds:romanised@) AND (octet_length(value) > length(value) OR pgmatch._is_several(style))
        THEN pgmatch._spelt_form(kind, style, value)
    ELSE pgmatch._normalise(kind, style, value)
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
