-- The quick score: a logistic model over how each field agrees, small enough to run in a user's write. The worker
-- fits its weights to the outputs of the real model. Weights are the bias, then ten levels for each field.

CREATE OR REPLACE FUNCTION pgmatch._agreement(kind text, a text, b text, beside_b text[]) RETURNS integer
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    sibling constant text := '[0-9]+| [a-z]{1,3}(?= |$)';
    edits integer;
    alike real;
BEGIN
    IF a IS NULL OR b IS NULL THEN
        RETURN 0;
    ELSIF a = b THEN
        RETURN 1;
    ELSIF pgmatch._has_several(a || b) THEN
        RETURN pgmatch._best_agreement(kind, a, b, beside_b);
    ELSIF pgmatch._has_spelling(a || b) THEN
        RETURN pgmatch._agreement_across_scripts(kind, a, b, beside_b);
    ELSIF kind IN ('latitude', 'longitude') THEN
        -- Within about 50 m, 1 km and 10 km.
        RETURN (ARRAY[2, 7, 8, 10])[1 + width_bucket(abs(a::numeric - b::numeric), '{0.0005, 0.01, 0.1}'::numeric[])];
    ELSIF kind = 'website' THEN
        RETURN CASE WHEN starts_with(a, b || ' /') OR starts_with(b, a || ' /') THEN 5
                    WHEN split_part(a, ' ', 1) = split_part(b, ' ', 1) THEN 7 ELSE 10 END;
    ELSIF kind = 'date' AND least(length(a), length(b)) = 4 THEN
        RETURN CASE WHEN left(a, 4) = left(b, 4) THEN 6 ELSE 10 END;
    ELSIF kind = ANY (@kinds:exact@) THEN
        RETURN 10;
    END IF;
    -- levenshtein refuses long values.
    IF octet_length(a) < 255 AND octet_length(b) < 255 THEN
        edits := pgmatch._edits(a, b, 2);
    END IF;
    -- Siblings and not typos: Fund 12 and Fund 13, sizes S and XL, codes that differ only at the end.
    IF kind = ANY (@kinds:free_text@) AND left(a, 2) = left(b, 2)
       AND regexp_replace(a, sibling, '#', 'g') = regexp_replace(b, sibling, '#', 'g')
       OR kind = ANY (@kinds:serial@) AND edits <= 2 AND left(a, -1) = left(b, length(a) - 1) THEN
        RETURN 4;
    ELSIF edits = 1 AND length(a) > 2 THEN
        RETURN 2;
    ELSIF edits = 2 AND length(a) > 3 AND (length(a) > 7 OR length(a) = length(b) AND translate(a, b, '') = '') THEN
        RETURN 3;
    ELSIF a = ANY (beside_b) THEN
        RETURN 5;  -- swapped fields
    ELSIF starts_with(a, b) OR starts_with(b, a) THEN
        RETURN 6;
    ELSIF kind = ANY (@kinds:fixed_format@) THEN
        RETURN 10;
    END IF;
    a := left(a, 200);
    b := left(b, 200);
    alike := pgmatch._trigram_similarity(pgmatch._for_trigrams(a), pgmatch._for_trigrams(b));
    RETURN CASE WHEN alike >= 0.7 THEN 7 WHEN alike >= 0.45 THEN 8 WHEN alike >= 0.2 THEN 9 ELSE 10 END;
END $$;

-- Within one script the original letters decide. Across two the Latin spellings do, or else their consonants, of which
-- an Arabic or Hebrew word has little more.
CREATE OR REPLACE FUNCTION pgmatch._agreement_across_scripts(kind text, a text, b text, beside_b text[]) RETURNS integer
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    two_edits constant integer := 3;
    level integer;
BEGIN
    IF pgmatch._script(a) = pgmatch._script(b) THEN
        RETURN pgmatch._agreement(kind, pgmatch._original(a), pgmatch._original(b), beside_b);
    END IF;
    level := pgmatch._agreement(kind, pgmatch._latin(a), pgmatch._latin(b), beside_b);
    IF level > two_edits + 1 AND kind <> 'address' THEN
        a := pgmatch._consonant_words(pgmatch._latin(a));
        IF length(a) >= 2 AND a = pgmatch._consonant_words(pgmatch._latin(b)) THEN
            RETURN two_edits;
        END IF;
    END IF;
    RETURN level;
END $$;

-- The skeletons of some words, in an order that does not depend on theirs.
CREATE OR REPLACE FUNCTION pgmatch._consonant_words(words text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT string_agg(word, '' ORDER BY word COLLATE "C") FROM string_to_table(pgmatch._skeleton(words), ' ') word
$$;

-- The level of the best pair of values. Among many pairs some are a little alike by chance, so short of a close one
-- the first pair stands.
CREATE OR REPLACE FUNCTION pgmatch._best_agreement(kind text, a text, b text, beside_b text[]) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN pgmatch._share_a_value(a, b) THEN 1 ELSE (
        SELECT level
        FROM unnest(array_remove(pgmatch._values(a), '')) WITH ORDINALITY x(value, at),
             unnest(array_remove(pgmatch._values(b), '')) WITH ORDINALITY y(value, at),
             pgmatch._agreement(kind, x.value, y.value, beside_b) level
        WHERE x.at * y.at <= 256  -- bounds the work in a user's write
        ORDER BY array_position('{2, 3, 5, 7, 6}', level), x.at, y.at LIMIT 1) END
$$;

-- The weights before any model exists, and what a fit is drawn towards. Each kind has a match weight for agreeing and
-- one for differing, and each level lies part of the way between them.
CREATE OR REPLACE FUNCTION pgmatch._prior_weights(kinds text[]) RETURNS real[]
LANGUAGE sql IMMUTABLE AS $$
    WITH field AS (
        SELECT position,
               CASE WHEN is_further_text THEN 2 ELSE (@domain:match_weights@ -> kind ->> 0)::numeric END AS agree,
               CASE WHEN is_further_text THEN -2 ELSE (@domain:match_weights@ -> kind ->> 1)::numeric END AS differ,
               -- A serial number that is only alike says little, as those of neighbours are alike too.
               CASE WHEN kind = ANY (@kinds:serial@) THEN '{1, 0.5, 0.3, 0, 0.8, 0.4, 0.1, 0, 0, 0}'::real[]
                    ELSE '{1, 0.88, 0.82, 0.2, 0.8, 0.65, 0.7, 0.45, 0.2, 0}' END AS shares
        FROM unnest(kinds) WITH ORDINALITY k(kind, position),
             -- A text beside the field that names the row is a brand or a city, and says little.
             LATERAL (SELECT kind = ANY (@kinds:names_things@)
                             AND (kinds && @kinds:person@ OR kinds[:position - 1] && @kinds:names_things@)
             ) f(is_further_text))
    SELECT -least(6.5, 0.6 * (SELECT sum(agree) FROM field))::real || ARRAY(
        SELECT (share * agree + (1 - share) * differ)::real
        FROM field, unnest(shares) WITH ORDINALITY l(share, level)
        ORDER BY position, level)
$$;

-- Its search_path is fixed so that all matchers share its plans.
CREATE OR REPLACE FUNCTION pgmatch._quick_score(build pgmatch._build, a text[], b text[]) RETURNS real
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    weights real[] := build.weights;
    kinds text[] := build.kinds;
    odds double precision := weights[1];
    ruling boolean;
BEGIN
    IF build.forcing <> '{}' OR build.forbidding <> '{}' THEN
        ruling := pgmatch._ruling(build, a, b);
        IF ruling IS NOT NULL THEN
            RETURN ruling::integer;
        END IF;
    END IF;
    FOR i IN 1 .. cardinality(kinds) LOOP
        CONTINUE WHEN a[i] IS NULL OR b[i] IS NULL;
        odds := odds + coalesce(weights[1 + 10 * (i - 1) + pgmatch._agreement(kinds[i], a[i], b[i], b)], 0);
    END LOOP;
    RETURN 1 / (1 + exp(-greatest(-60, least(60, odds))));
END $$;
