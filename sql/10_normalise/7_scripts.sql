-- Other scripts. A stored name or address that is not in Latin letters is followed by a tab and its Latin spelling.
-- The original letters decide within one script, and the spelling across two.

CREATE OR REPLACE FUNCTION pgmatch._has_spelling(norm text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN strpos(norm, E'\t') > 0;

CREATE OR REPLACE FUNCTION pgmatch._original(value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN split_part(value, E'\t', 1);

CREATE OR REPLACE FUNCTION pgmatch._latin(value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN split_part(value, E'\t', -1);

-- A number that two stored values share if they are in one script; 0 is Latin. It goes by their first other letter.
CREATE OR REPLACE FUNCTION pgmatch._script(value text) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN NOT pgmatch._has_spelling(value) THEN 0 ELSE width_bucket(
    ascii(ltrim(value, ' .0123456789abcdefghijklmnopqrstuvwxyz')), @domain:script_starts@) END;

-- This table is large, so only a connection that meets an ideograph loads it.
CREATE OR REPLACE FUNCTION pgmatch._romanise_ideograph(letter text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN coalesce(@domain:ideographs@ ->> letter, letter);
END
$$;

-- Normalised words in Latin letters. pgmatch/database/spellings.py explains the marks.
CREATE OR REPLACE FUNCTION pgmatch._romanise(words text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    letter text;
    latin text := '';
BEGIN
    words := ' ' || words;
    words := @domain:letter_groups@;
    -- A syllable of Hangul is spelt by its letters.
    IF words COLLATE "C" ~ $re$[\uac00-\ud7a3]$re$ THEN
        words := normalize(words, NFD);
    END IF;
    FOREACH letter IN ARRAY string_to_array(words, NULL) LOOP
        latin := latin || coalesce(
            @domain:alphabets@ ->> letter,
            CASE WHEN ascii(letter) < 19968 THEN letter ELSE pgmatch._romanise_ideograph(letter) END);
    END LOOP;
    IF translate(latin, '^A*', '') <> latin THEN
        latin := regexp_replace(latin COLLATE "C", $re$(sh|ch|j)i\^y|[Aaeiou]?\^|A(?= |$)$re$, E'\\1', 'g');
        latin := translate(regexp_replace(latin COLLATE "C", '[*]([a-z])', E'\\1\\1', 'g'), 'A*', 'a');
    END IF;
    RETURN btrim(replace(latin, '  ', ' '));
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._family_spelling(name text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN @domain:family_spellings@ ->> name;
END
$$;

-- A Chinese, Japanese or Korean whole name starts with the family name, which is one character unless a space or a
-- known name says otherwise. Its Latin spelling has the given name first.
CREATE OR REPLACE FUNCTION pgmatch._romanise_as(kind text, value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    family text;
BEGIN
    IF kind = 'family_name' THEN
        RETURN coalesce(pgmatch._family_spelling(value), pgmatch._romanise(value));
    ELSIF kind = 'full_name' AND ascii(value) >= 0x3041 THEN
        family := CASE
            WHEN strpos(value, ' ') > 0 THEN split_part(value, ' ', 1)
            WHEN pgmatch._family_spelling(left(value, 3)) IS NOT NULL THEN left(value, 3)
            WHEN pgmatch._family_spelling(left(value, 2)) IS NOT NULL THEN left(value, 2)
            WHEN ascii(value) >= 0x4E00 THEN left(value, 1) END;
    END IF;
    RETURN CASE
        WHEN family IS NULL THEN pgmatch._romanise(value)
        ELSE ltrim(pgmatch._romanise(substr(value, length(family) + 1)) || ' '
                   || pgmatch._romanise_as('family_name', family))
    END;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._add_spellings(kind text, norm text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    spelt text[] := pgmatch._values(norm);
    latin text;
BEGIN
    FOR at IN 1 .. cardinality(spelt) LOOP
        CONTINUE WHEN octet_length(spelt[at]) = length(spelt[at]);
        latin := pgmatch._romanise_as(kind, spelt[at]);
        IF latin NOT IN ('', spelt[at]) THEN
            spelt[at] := spelt[at] || E'\t' || latin;
        END IF;
    END LOOP;
    RETURN pgmatch._join_values(spelt);
END
$$;

-- The consonants of some Latin words, each as the first of its class, in capitals. Rival spellings mostly share it.
CREATE OR REPLACE FUNCTION pgmatch._skeleton(words text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN @domain:skeleton@;
END
$$;
