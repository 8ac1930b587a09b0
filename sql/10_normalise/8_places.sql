-- Normalisation of countries, regions and web addresses.

-- Makes _country_code and _region_code, which look up normalised words. The names are normalised once, here.
DO $$
BEGIN
    EXECUTE (
        SELECT string_agg(format(
            $make$CREATE OR REPLACE FUNCTION pgmatch.%I(words text) RETURNS text
                  LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS %L;$make$,
            function, format('BEGIN RETURN %L::jsonb ->> words; END', (
                -- Of two equal keys the last stays.
                SELECT jsonb_object_agg(words, entry ->> 1 ORDER BY rank DESC)
                FROM jsonb_array_elements(names) WITH ORDINALITY e(entry, rank),
                     pgmatch._normalise_words(entry ->> 0) words
                WHERE words IS NOT NULL))), '')
        FROM (VALUES ('_country_code', @domain:country_names@),
                     ('_region_code', @domain:region_names@)) t(function, names));
END
$$;

-- A name that is not known stays as it is.
CREATE OR REPLACE FUNCTION pgmatch._normalise_territory(kind text, words text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN coalesce(CASE kind WHEN 'country' THEN pgmatch._country_code(words) ELSE pgmatch._region_code(words) END,
                    words);
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_territory(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN value COLLATE "C" ~ '^[A-Z][A-Z]$' AND value COLLATE "C" NOT IN ('NA', 'UK') THEN lower(value COLLATE "C")
    ELSE pgmatch._normalise_territory(kind, pgmatch._normalise_as_text(kind, style, value))
END;

-- How many labels at the end of a host name anyone can register a name under: one for com, two for co.uk.
CREATE OR REPLACE FUNCTION pgmatch._public_suffix_length(labels text[]) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    FOR start IN greatest(cardinality(labels) - 5, 1) .. cardinality(labels) - 1 LOOP
        IF @domain:public_suffixes@ ?| ARRAY[array_to_string(labels[start:], '.'),
                                             '*.' || array_to_string(labels[start + 1:], '.')] THEN
            RETURN cardinality(labels) - start + 1;
        END IF;
    END LOOP;
    RETURN 1;
END
$$;

-- "https://www.shop.larch.co.uk/oak/" gives "larch.co.uk shop /oak". What is no web address is no evidence.
CREATE OR REPLACE FUNCTION pgmatch._normalise_website(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    parts constant text[] := regexp_match(
        btrim(regexp_replace(pgmatch._normalise_case(value), $re$[\u0001-\u001f\u007f-\u009f]$re$, ' ', 'g'),
              ' <>"'''),
        $re$^(?:[a-z]+:/+|//)?(?:(?:www[0-9]?|m)[.](?=[^/]*[.]))?([^ /:?#@,;.]+(?:[.][^ /:?#@,;.]+)+)$re$
            || $re$[.]?(?::[0-9]+)?([/?][^ #]*)?(?:[ #]|\Z)$re$);
    labels constant text[] := string_to_array(parts[1], '.');
    path text := btrim(split_part(split_part(coalesce(parts[2], ''), '?utm_', 1), '&utm_', 1), '/');
    before_domain integer := cardinality(labels) - pgmatch._public_suffix_length(labels) - 1;
    domain text;
    subdomain text;
BEGIN
    IF parts IS NULL OR before_domain < 0 OR length(parts[1]) > 253 THEN
        RETURN NULL;
    ELSIF ltrim(parts[1], '0123456789.') = '' THEN
        IF cardinality(labels) <> 4 THEN
            RETURN NULL;
        END IF;
        before_domain := 0;  -- an IP address
    END IF;
    domain := array_to_string(labels[before_domain + 1:], '.');
    subdomain := nullif(array_to_string(labels[:before_domain], '.'), '');
    path := CASE WHEN path <> '' AND (split_part(path, '.', 1) <> ALL (@domain:front_pages@) OR strpos(path, '?') > 0)
                 THEN '/' || path END;
    IF domain <> ALL (@domain:shared_hosts@) THEN
        RETURN concat_ws(' ', domain, subdomain, path);
    END IF;
    -- On a shared host the page is the site. A subdomain of two letters is a language.
    subdomain := CASE WHEN length(subdomain) > 2 THEN subdomain || '.' END;
    RETURN CASE WHEN coalesce(subdomain, path) IS NOT NULL THEN concat(subdomain, domain, path) END;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._normalise_as_website(kind text, style text, value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pgmatch._normalise_website(value COLLATE "C");
