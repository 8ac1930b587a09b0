-- Normalisation names its collations, so it gives one answer under any database locale, Turkish and C included.

DO $$
BEGIN
    IF to_regcollation('pgmatch._unicode') IS NULL THEN
        EXECUTE (
            SELECT format('CREATE COLLATION pgmatch._unicode FROM pg_catalog.%I', c.collname)
            FROM unnest(ARRAY['pg_c_utf8', 'und-x-icu', 'C.utf8', 'en_US.utf8', 'en_US.UTF-8', 'C'])
                WITH ORDINALITY AS wanted (collname, rank)
            JOIN pg_collation c ON c.collname = wanted.collname AND c.collnamespace = 'pg_catalog'::regnamespace
            WHERE c.collencoding IN (-1, pg_char_to_encoding('UTF8'))
            ORDER BY wanted.rank
            LIMIT 1
        );
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._check_locale() RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- 1046 and 1078 are the capital and small Cyrillic zhe.
    IF lower(chr(1046) COLLATE pgmatch._unicode) <> chr(1078) THEN
        RAISE EXCEPTION 'this server has no Unicode collation, so pgmatch could not ignore case beyond ASCII'
            USING ERRCODE = 'feature_not_supported', HINT = 'Use PostgreSQL 17 or later, or a build with ICU.';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._respell(words text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    alphabet constant text := 'abcdefghijklmnopqrstuvwxyz0123456789';
BEGIN
    -- One letter for a letter of an alphabet; two for an ideograph or syllable, of which there are thousands.
    RETURN (
        SELECT string_agg(CASE
            WHEN code < 128 THEN letter
            WHEN code < 11904 THEN substr(alphabet, code % 36 + 1, 1)
            ELSE substr(alphabet, code % 36 + 1, 1) || substr(alphabet, code / 36 % 36 + 1, 1)
        END, '' ORDER BY position)
        FROM string_to_table(words, NULL) WITH ORDINALITY AS letters (letter, position), ascii(letter) AS code
    );
END
$$;

-- Normalised text as pg_trgm should be given it. In a C locale pg_trgm skips every letter beyond ASCII, so those are
-- respelled. In any other locale the planner reduces this call to its argument.
CREATE OR REPLACE FUNCTION pgmatch._for_trigrams(words text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN cardinality(pgmatch._trigrams(chr(1078))) > 0 OR octet_length(words) = length(words) THEN words
        ELSE pgmatch._respell(words)
    END
$$;
