-- Normalisation names its collations, so it gives one answer under any database locale, Turkish and C included.
-- The files of this step are pure ASCII, so that they load far enough in any encoding for the check below to speak.

DO $$
BEGIN
    IF to_regcollation('pgmatch._unicode') IS NULL THEN
        EXECUTE (
            SELECT format('CREATE COLLATION pgmatch._unicode FROM pg_catalog.%I', c.collname)
            FROM unnest(ARRAY['pg_c_utf8', 'und-x-icu', 'C.utf8', 'en_US.utf8', 'en_US.UTF-8', 'C'])
                WITH ORDINALITY AS wanted (collname, rank)
            JOIN pg_collation c ON c.collname = wanted.collname AND c.collnamespace = 'pg_catalog'::regnamespace
            WHERE c.collname = 'C'
                OR getdatabaseencoding() = 'UTF8' AND c.collencoding IN (-1, pg_char_to_encoding('UTF8'))
            ORDER BY wanted.rank
            LIMIT 1
        );
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._check_locale() RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    remedy constant text := 'Use a database made with: '
        'CREATE DATABASE name TEMPLATE template0 ENCODING ''UTF8'' LOCALE ''en_US.UTF-8'' (or another UTF-8 locale).';
BEGIN
    IF getdatabaseencoding() <> 'UTF8' THEN
        RAISE EXCEPTION 'pgmatch needs a UTF8 database, and the encoding of "%" is %',
            current_database(), getdatabaseencoding()
            USING ERRCODE = 'feature_not_supported', HINT = remedy;
    END IF;
    -- 1046 and 1078 are the capital and small Cyrillic zhe.
    IF lower(chr(1046) COLLATE pgmatch._unicode) <> chr(1078) OR @extschema:pg_trgm@.show_trgm(chr(1078)) = '{}' THEN
        RAISE EXCEPTION 'the locale of database "%" knows no letters beyond ASCII, so different names would look alike',
            current_database()
            USING ERRCODE = 'feature_not_supported', HINT = remedy;
    END IF;
END
$$;
