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

-- A Chinese or Korean name starts with a family name of one character. Its Latin spelling has the given name first.
CREATE OR REPLACE FUNCTION pgmatch._romanise_as(kind text, value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    closed constant text := replace(value, ' ', '');
BEGIN
    IF kind = 'full_name' AND closed COLLATE "C" ~ $re$^[\u4e00-\u9fff\uac00-\ud7a3]{2,3}\Z$re$ THEN
        RETURN pgmatch._romanise(substr(closed, 2)) || ' ' || pgmatch._romanise_as('family_name', left(closed, 1));
    END IF;
    RETURN coalesce(CASE kind WHEN 'family_name' THEN @domain:family_spellings@ ->> value END, pgmatch._romanise(value));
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
    RETURN regexp_replace(@domain:skeleton@ COLLATE "C", $re$([A-Z])\1+$re$, E'\\1', 'g');
END
$$;
