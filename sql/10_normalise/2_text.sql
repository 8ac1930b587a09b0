-- Normalisation of words. Every function here takes text in the "C" collation, where a regular expression means the
-- same on every server. Patterns with a backslash are dollar-quoted, so standard_conforming_strings cannot alter them.
-- PostgreSQL caches 32 compiled patterns per connection: add one only where no string function will do.

-- The digits of the Arabic, Persian, Indic, Thai and Lao scripts, in runs from zero to nine.
CREATE OR REPLACE FUNCTION pgmatch._normalise_native_digits() RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT string_agg(chr(zero + digit), '' ORDER BY zero, digit)
    FROM unnest(ARRAY[1632, 1776, 2406, 2534, 2662, 2790, 2918, 3046, 3174, 3302, 3430, 3664, 3792]) AS zero,
        generate_series(0, 9) AS digit
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_unicode(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    -- Accents, Hebrew and Arabic pointing, and invisible characters. Indic and Thai vowel signs are spelling, and stay.
    silent constant text := $re$[\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652\u200b-\u200f$re$
        || $re$\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]$re$;
BEGIN
    -- Left alone, an acute typed for an apostrophe would become a space, and trade mark signs would become letters.
    value := normalize(translate(value, E'\u00b4\u2122\u00ae\u00a9', '''   '), NFKC);
    value := lower(value COLLATE pgmatch._unicode);
    value := pgmatch._unaccent(regexp_replace(value, silent, '', 'g'));
    -- unaccent can give capitals. A final sigma is the same letter as any other sigma.
    value := replace(lower(value), E'\u03c2', E'\u03c3');
    IF value ~ $re$[\u0660-\u0ed9]$re$ THEN
        value := translate(value, pgmatch._normalise_native_digits(), repeat('0123456789', 13));
    END IF;
    -- NFKC splits the Thai vowel sara am in two.
    RETURN replace(normalize(value, NFC), E'\u0e4d\u0e32', E'\u0e33');
END
$$;

-- Lower case and unaccented, with its punctuation.
CREATE OR REPLACE FUNCTION pgmatch._normalise_case(value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN octet_length(value) = length(value) THEN lower(value COLLATE "C")
    ELSE pgmatch._normalise_unicode(value COLLATE "C")
END;

CREATE OR REPLACE FUNCTION pgmatch._normalise_is_placeholder(words text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN words COLLATE "C" = ANY (''::text || @words:placeholders@);

CREATE OR REPLACE FUNCTION pgmatch._normalise_words(value text, is_person boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    words text := pgmatch._normalise_case(value);
BEGIN
    IF strpos(words, '&') > 0 THEN
        words := regexp_replace(replace(words, '&#39;', ''), '&(?:amp|nbsp|quot|[lg]t|#[0-9][0-9]);', ' ', 'g');
    END IF;
    -- The plus that ends a word, as in S10+, tells one product from another.
    IF strpos(words || ' ', '+ ') > 0 THEN
        words := regexp_replace(words, '(?<=[a-z0-9])[+]+(?= |$)', ' plus', 'g');
    END IF;
    -- So does the sharp of C# and F#.
    IF strpos(words || ' ', '# ') > 0 THEN
        words := regexp_replace(words, '(?<=(?:^| )[a-g])#(?= |$)', ' sharp', 'g');
    END IF;
    IF strpos(words, '.') > 0 THEN
        words := CASE
            WHEN words ~ '[0-9][.][0-9]' THEN regexp_replace(words, '(?<![0-9])[.]|[.](?![0-9])', ' ', 'g')
            ELSE replace(words, '.', ' ')
        END;
    END IF;
    -- Separators are listed, because the locale's idea of a letter leaves out vowel signs.
    words := btrim(regexp_replace(
        replace(replace(replace(words, '''', ''), '`', ''), '-', ' '),
        $re$[\u0001-\u001f!-,/:-@\u005b-\u0060\u007b-\u00bf\u00d7\u00f7\u055a-\u055f\u0589\u05be\u060c\u061b\u061f$re$
            || $re$\u066a-\u066d\u06d4\u0964\u0965\u1680\u2000-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u3020\u30fb$re$
            || $re$\ue000-\uf8ff\ufff0-\uffff\U0001f000-\U0001faff]+$re$,
        ' ', 'g'
    ));
    IF strpos(words, '  ') > 0 THEN
        words := array_to_string(array_remove(string_to_array(words, ' '), ''), ' ');
    END IF;
    RETURN CASE
        WHEN is_person AND words = ANY (@words:names_like_placeholders@) AND value <> 'NaN' THEN words
        WHEN pgmatch._normalise_is_placeholder(words) THEN NULL
        -- What COPY and spreadsheets leave in place of a value.
        WHEN value IN (E'\\N', '#NAME?', '#VALUE!', '#REF!', '#DIV/0!', '#NUM!', '#ERROR!') THEN NULL
        ELSE words
    END;
END
$$;

-- True when lower-casing is all that the value's words need.
CREATE OR REPLACE FUNCTION pgmatch._normalise_is_plain(value text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value COLLATE "C" ~ '^[A-Za-z0-9]+(?: [A-Za-z0-9]+)*$'
    AND NOT pgmatch._normalise_is_placeholder(lower(value COLLATE "C"));

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_text(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN pgmatch._normalise_is_plain(value) THEN lower(value COLLATE "C")
    ELSE pgmatch._normalise_words(value COLLATE "C")
END;

-- A legal form in a script without spaces becomes a word of its own, in Latin letters.
CREATE OR REPLACE FUNCTION pgmatch._normalise_organisation(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    words constant text := pgmatch._normalise_case(value);
BEGIN
    RETURN pgmatch._normalise_words(@domain:spaced_legal_forms@);
END
$$;

-- I.B.M. and I-B-M are IBM.
CREATE OR REPLACE FUNCTION pgmatch._normalise_initials(words text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN CASE
        WHEN ' ' || words || ' ' NOT LIKE '% _ _ %' THEN words
        ELSE btrim(regexp_replace(' ' || words || ' ', '(?<= [a-z]) (?=[a-z] )', '', 'g'))
    END;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_organisation(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pgmatch._normalise_initials(CASE
    WHEN octet_length(value) > length(value) + 3 THEN pgmatch._normalise_organisation(value COLLATE "C")
    ELSE pgmatch._normalise_as_text(kind, style, value)
END COLLATE "C");

-- A title goes only when a spelled-out given name follows it: Mr J Roth is not Mrs J Roth.
CREATE OR REPLACE FUNCTION pgmatch._normalise_has_title(name text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN split_part(name COLLATE "C", ' ', 1) = ANY (@domain:titles@);

-- Puts the given name first. Only pgmatch/compare/person_names.py cuts the result into its parts.
CREATE OR REPLACE FUNCTION pgmatch._normalise_person(kind text, value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    name text := pgmatch._normalise_words(value, true);
    suffixes constant text[] := @domain:name_suffixes@;
    given text;
    suffix text;
BEGIN
    -- "Roth, Jana" and "Roth, Paul Jr" are turned round, and "Paul Roth, Jr" is not.
    IF kind <> 'given_name' AND strpos(value, ',') > 1 AND name IS NOT NULL THEN
        given := pgmatch._normalise_words(substr(value, strpos(value, ',') + 1), true);
        suffix := CASE WHEN split_part(given, ' ', -1) = ANY (suffixes) THEN split_part(given, ' ', -1) END;
        IF given <> ALL (suffixes) AND split_part(given, ' ', 1) <> ALL (suffixes) THEN
            name := concat_ws(' ', left(given, coalesce(-1 - length(suffix), length(given))),
                              nullif(left(name, -1 - length(given)), ''), suffix);
        END IF;
    END IF;
    WHILE kind <> 'family_name' AND pgmatch._normalise_has_title(name) AND length(split_part(name, ' ', 2)) > 1
        AND (kind = 'given_name' OR split_part(name, ' ', 3) <> '')
    LOOP
        name := pgmatch._normalise_words(substr(name, strpos(name, ' ') + 1), true);
    END LOOP;
    RETURN name;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_person(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN pgmatch._normalise_is_plain(value)
        AND (kind = 'family_name' OR NOT pgmatch._normalise_has_title(lower(value COLLATE "C")))
        THEN lower(value COLLATE "C")
    ELSE pgmatch._normalise_person(kind, value COLLATE "C")
END;

CREATE OR REPLACE FUNCTION pgmatch._normalise_street_word(word text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(@domain:street_words@ ->> word, word);

CREATE OR REPLACE FUNCTION pgmatch._normalise_address(words text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    word text;
    address text := '';
    previous text;
BEGIN
    -- Chinese and Japanese put no spaces around numbers, and may count them with words in place of dashes.
    IF octet_length(words) > length(words) + 1 AND words ~ $re$[\u4e00-\u9fff]$re$ THEN
        words := btrim(regexp_replace(
            words, ' ?([0-9]+)(?:' || array_to_string(@words:address_counters@, '|') || ')? ?', E' \\1 ', 'g'));
    END IF;
    FOREACH word IN ARRAY array_remove(string_to_array(words, ' '), '') LOOP
        -- Apt 2D, Unit 2D and #2D are one door. Flat Rock Road keeps its name.
        IF previous = ANY (@words:unit_words@) AND (length(word) = 1 OR word ~ '[0-9]') THEN
            address := left(address, -1 - length(previous));
        END IF;
        previous := coalesce(CASE WHEN previous IS NULL AND word <> words THEN @domain:street_openers@ ->> word END,
                             pgmatch._normalise_street_word(word));
        address := address || previous || ' ';
    END LOOP;
    -- German joins the street word to the name.
    RETURN left(replace(replace(address, 'strasse ', 'str '), 'p o box ', 'po box '), -1);
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_address(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pgmatch._normalise_address(pgmatch._normalise_as_text(kind, style, value));

-- Arrays are read in PostgreSQL's and JSON's text forms, even when cut short. The style of other text is its separator.
CREATE OR REPLACE FUNCTION pgmatch._normalise_list(style text, value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    items text[];
    item text;
    list text;
BEGIN
    IF style IS NULL AND left(value, 1) IN ('{', '[') THEN
        items := ARRAY(SELECT (regexp_matches(value, $re$ *"(?:[^"\\]|\\.)*"|[^][{},"]+$re$, 'g'))[1]);
    ELSIF style IS NULL THEN
        items := string_to_array(translate(value, E',;\n', '|||'), '|');
    ELSE
        items := string_to_array(replace(value, style, '|'), '|');
    END IF;
    FOREACH item IN ARRAY coalesce(items, '{}') LOOP
        list := nullif(concat_ws('|', list, pgmatch._normalise_words(item)), '');
    END LOOP;
    RETURN list;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_list(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pgmatch._normalise_list(style, value COLLATE "C");

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_boolean(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN @domain:booleans@ ->> btrim(pgmatch._normalise_case(value));
