-- Normalisation of identifiers, postcodes, phone numbers and email addresses.

-- Whole numbers that passed through a floating-point column end in ".0". It is inlined only if given a variable.
CREATE OR REPLACE FUNCTION pgmatch._normalise_whole(value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN value LIKE '%___.0' AND ltrim(value, '0123456789') = '.0' THEN left(value, -2) ELSE value END;

-- What people type to get past a required field.
CREATE OR REPLACE FUNCTION pgmatch._normalise_is_filler(code text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ltrim(code, '0') = ''
    OR length(code) >= 5 AND ltrim(code, '9') = ''
    OR length(code) >= 7 AND ltrim(code, left(code, 1)) = ''
    OR code IN ('123456789', '1234567890', '0123456789');

CREATE OR REPLACE FUNCTION pgmatch._normalise_code(kind text, value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    code text := translate(pgmatch._normalise_words(pgmatch._normalise_whole(value)), ' .', '');
BEGIN
    -- ZIP+4: most spellings of an address lack the last four digits.
    IF kind = 'postcode' AND length(code) = 9 AND ltrim(code, '0123456789') = '' THEN
        code := left(code, 5);
    END IF;
    RETURN CASE WHEN NOT (pgmatch._normalise_is_filler(code) OR pgmatch._normalise_is_placeholder(code)) THEN code END;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_code(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN value COLLATE "C" ~ '^[0-9]{1,6}$' AND ltrim(value, '09') COLLATE "C" <> '' THEN value COLLATE "C"
    ELSE pgmatch._normalise_code(kind, value COLLATE "C")
END;

CREATE OR REPLACE FUNCTION pgmatch._normalise_phone(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    digits text := pgmatch._normalise_case(value);
BEGIN
    digits := pgmatch._normalise_whole(digits);
    -- Of several numbers, the first.
    IF length(digits) > 20 THEN
        digits := split_part(translate(replace(digits, ' / ', ';'), E',|\n', ';;;'), ';', 1);
    END IF;
    -- An extension goes with the punctuation.
    digits := regexp_replace(digits, '[^0-9+]*(?:x|ext[a-z]*|#)[ .:]*[0-9]{1,5}[ )]*$|[^0-9+]+', '', 'g');
    IF left(digits, 1) = '+' OR left(digits, 2) = '00' AND length(digits) > 10
        OR left(digits, 1) <> '0' AND length(digits) > 11 OR left(digits, 3) = '011' AND length(digits) > 12
    THEN
        -- No country code begins another, and all but these have three digits.
        digits := regexp_replace(
            digits,
            '^[+]*(?:011|0*)(?:[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|'
                '(?:2[1-689]|3[578]|42|5[09]|6[7-9]|8[0578]|9[679])[0-9])',
            ''
        );
    END IF;
    IF pgmatch._normalise_is_filler(digits) THEN
        RETURN NULL;
    END IF;
    digits := ltrim(replace(digits, '+', ''), '0');
    -- The North American 1 and the Russian 7 or 8 come before ten digits.
    IF length(digits) = 11 AND left(digits, 1) IN ('1', '7', '8') AND substr(digits, 2, 1) > '1' THEN
        digits := substr(digits, 2);
    END IF;
    RETURN CASE WHEN length(digits) >= 5 AND NOT pgmatch._normalise_is_filler(digits) THEN digits END;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_phone(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN value COLLATE "C" ~ '^[(]?[2-9][0-9][0-9][-) .]*[0-9]{3}[- .]?[0-9]{4}$'
        AND right(value COLLATE "C", 4)
            NOT IN ('1111', '2222', '3333', '4444', '5555', '6666', '7777', '8888', '9999')
        THEN translate(value COLLATE "C", '-() .', '')
    WHEN ltrim(value COLLATE "C", '0-() ') <> '' THEN pgmatch._normalise_phone(value COLLATE "C")
END;

CREATE OR REPLACE FUNCTION pgmatch._normalise_is_nobody(mailbox text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN mailbox COLLATE "C" = ANY (@words:placeholder_mailboxes@)
    OR rtrim(mailbox COLLATE "C", '0123456789-_+.') = ANY (@words:numbered_mailboxes@);

CREATE OR REPLACE FUNCTION pgmatch._normalise_email(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    email text := regexp_replace(pgmatch._normalise_case(value), $re$[\u0001-\u0020\u007f-\u009f]+$re$, '', 'g');
BEGIN
    IF email LIKE '%<%@%>' THEN
        email := split_part(email, '<', -1);
    END IF;
    email := btrim(replace(email, 'mailto:', ''), '<>"'',;');
    RETURN CASE
        WHEN pgmatch._normalise_is_nobody(split_part(email, '@', 1)) THEN NULL
        WHEN split_part(email, '.', 1) IN ('na@na', 'no@no', 'no@email', 'no@mail', 'x@x') THEN NULL
        WHEN pgmatch._normalise_words(value) IS NOT NULL THEN nullif(email, '')
    END;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_email(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN value COLLATE "C" ~ '^[A-Za-z0-9][-+._A-Za-z0-9]{2,}@[-.A-Za-z0-9]+$'
        AND NOT pgmatch._normalise_is_nobody(split_part(lower(value COLLATE "C"), '@', 1))
        THEN lower(value COLLATE "C")
    WHEN lower(value COLLATE "C") <> 'n/a' THEN pgmatch._normalise_email(value COLLATE "C")
END;
