-- Chooses a build's keys from its kinds, its row count and a fixed sample, never from the clock.

CREATE OR REPLACE FUNCTION pgmatch._build_tables() RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY['plan', 'tokens', 'keys', 'names', 'terms', 'vectors', 'gram_weights'];

CREATE OR REPLACE FUNCTION pgmatch._channels() RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY['keys', 'words', 'ngrams', 'sorted', 'vectors', 'semantic'];

CREATE OR REPLACE FUNCTION pgmatch._channel_bit(channel text) RETURNS smallint
LANGUAGE sql IMMUTABLE
RETURN 1 << (array_position(pgmatch._channels(), channel) - 1);

CREATE OR REPLACE FUNCTION pgmatch._chosen_channels(options jsonb) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    chosen constant text[] := ARRAY(
        SELECT DISTINCT c #>> '{}' FROM jsonb_path_query(options, '$.channels[*]') c ORDER BY 1);
BEGIN
    IF coalesce(options -> 'channels', 'null') = 'null' THEN
        RETURN NULL;
    ELSIF chosen = '{}' OR NOT chosen <@ pgmatch._channels() OR chosen @> '{vectors, semantic}' THEN
        RAISE EXCEPTION 'cannot find candidates by the channels %', options -> 'channels'
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('List one or more of %s, but not both vectors and semantic.',
                                array_to_string(pgmatch._channels(), ', '));
    END IF;
    RETURN chosen;
END
$$;

-- One row for each field that can tell records apart. `chance` is how often two of its values are equal, and
-- `worth` how much the field tells on average. The constant terms are a prior, which is all that an empty table has.
CREATE OR REPLACE FUNCTION pgmatch._profile_fields(kinds text[]) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    WITH sample AS (
        SELECT DISTINCT norm FROM records
        WHERE id = ANY (ARRAY(SELECT id FROM records ORDER BY hashint8(id), id LIMIT 3000))
    ), counted AS (
        SELECT field, value, count(*)::float8 AS n
        FROM sample, unnest(norm) WITH ORDINALITY v(value, field)
        WHERE value IS NOT NULL
        GROUP BY 1, 2
    ), profile AS (
        SELECT field, kind,
               (1 + coalesce(sum(n), 0)) / (1 + (SELECT count(*) FROM sample)) AS filled,
               (8 + coalesce(sum(n * least(length(value), 200)), 0)) / (1 + coalesce(sum(n), 0)) AS letters,
               (CASE WHEN kind = 'category' THEN 200 ELSE 1 END + coalesce(sum(n * (n - 1)), 0))
                   / (1000 + coalesce(sum(n) * (sum(n) - 1), 0)) AS chance
        FROM unnest(kinds) WITH ORDINALITY f(kind, field) LEFT JOIN counted USING (field)
        WHERE kind <> 'boolean'
        GROUP BY 1, 2
    )
    SELECT coalesce(jsonb_agg(to_jsonb(p) || jsonb_build_object('worth', filled * least(-ln(chance), 9))
                              ORDER BY field), '[]')
    FROM profile p
$$;

CREATE OR REPLACE FUNCTION pgmatch._profiled(profile jsonb)
RETURNS TABLE (field integer, kind text, filled float8, letters float8, chance float8, worth float8)
LANGUAGE sql IMMUTABLE AS $$
    SELECT * FROM jsonb_to_recordset(profile)
        AS (field integer, kind text, filled float8, letters float8, chance float8, worth float8)
$$;

-- The sketch has 13 slots. Each hashes the head (size > 0) or the tail of a value: a typo spoils only one of the two.
-- With few fields, the slots left over take shorter and longer heads and tails. The slots of a family name and a given
-- name stand side by side and hash alike, so that they can also be compared crosswise.
CREATE OR REPLACE FUNCTION pgmatch._plan_slots(profile jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    WITH parts AS (
        SELECT field, kind, turn, is_name,
               (sign(share) * greatest(1, round(abs(share) * CASE WHEN is_name THEN 6 ELSE letters END)))::int AS size,
               row_number() OVER (
                   ORDER BY CASE WHEN turn > 1 AND chance > 0.05 THEN turn + 12 ELSE turn END
                                + (filled < 0.2)::integer * 2,
                            array_position('{family_name, given_name, full_name, organisation, date, address}', kind),
                            chance < 1e-5, worth DESC, field) AS slot
        FROM (SELECT *, kind IN ('family_name', 'given_name') AS is_name FROM pgmatch._profiled(profile)) f,
             unnest('{0.5, -0.5, 0.3, -0.3, 0.7, -0.7, 0.15, -0.15, 0.85, -0.85, 1, -1, 9}'::float8[])
                 WITH ORDINALITY part(share, turn)
    )
    SELECT coalesce(jsonb_agg(jsonb_build_object(
               'field', field, 'size', size, 'shift', 60 - 4 * slot, 'folded', is_name,
               'crossed', kind = 'family_name' AND EXISTS (
                   SELECT FROM parts n
                   WHERE n.slot = p.slot + 1 AND n.slot <= 13 AND n.kind = 'given_name' AND n.turn = p.turn))
               ORDER BY slot), '[]')
    FROM parts p
    WHERE slot <= 13
$$;

-- A recipe makes one key: the value of `anchor` (with that of `second`) names a block, and the value of `partner`
-- gives the record's place in it. With no anchor, the partner's first letters name the block and its next the place.
-- `need` is how many slots of the sketch a neighbour must share.
CREATE OR REPLACE FUNCTION pgmatch._plan_recipes(profile jsonb, total bigint) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    WITH useful AS (
        -- A `telling` value is nearly unique, so sharing it is enough to make a candidate.
        SELECT *, count(*) OVER () AS fields,
               kind IN ('phone', 'email', 'identifier') AND chance * total < 3 AS telling
        FROM pgmatch._profiled(profile) WHERE filled > 0.05 AND letters < 80 OR kind IN ('phone', 'email')
    ), partners AS (
        -- What stays the same when a person moves comes first.
        SELECT (array_agg(field ORDER BY
                    filled < 0.5, array_position('{family_name, given_name, date, full_name, organisation}', kind),
                    chance < 1e-5, worth DESC, field))[1:3] AS list
        FROM useful WHERE chance < 0.1
    ), anchors AS (
        -- A given name, a town or a job title says least about who somebody is, so it is the first to go.
        SELECT *, row_number() OVER (PARTITION BY telling
                                     ORDER BY kind NOT IN ('phone', 'email', 'family_name'),
                                              kind IN ('given_name', 'short_text'), worth DESC, field) AS rank
        FROM useful WHERE fields > 3 AND (chance < 0.02 OR kind = 'family_name') OR telling
    ), recipe AS (
        SELECT field AS anchor, NULL::integer AS second, false AS backwards,
               CASE WHEN telling THEN 0 ELSE 3 END AS need,
               CASE WHEN NOT telling
                    THEN list[coalesce(array_position(list, field), CASE kind WHEN 'family_name' THEN 0 ELSE rank END)
                              % cardinality(list) + 1] END AS partner
        FROM anchors, partners
        WHERE rank <= CASE WHEN total > 200000 THEN 4 ELSE 5 END
        UNION ALL
        -- With up to three fields, one of the best two is left out and the rest name the block. A typo is far from one
        -- end of the value left out. The best two also make keys alone, for when the third is missing or wrong.
        SELECT best[3 - own], CASE WHEN whole THEN best[3] END, backwards, 3, best[own]
        FROM (SELECT array_agg(field ORDER BY worth DESC, field) FROM useful WHERE fields <= 3) b(best),
             generate_series(1, 2) own, (VALUES (true, false), (true, true), (false, false)) v(whole, backwards)
        WHERE best[own] IS NOT NULL
        UNION
        -- A name of several words is seldom repeated whole, so it is also found by its start and by its end.
        SELECT NULL, NULL, backwards, 2, field
        FROM (SELECT field FROM useful WHERE kind IN ('organisation', 'full_name') AND fields > 1
              ORDER BY worth DESC, field LIMIT 1) name, unnest('{false, true}'::boolean[]) backwards
    )
    SELECT coalesce(jsonb_agg(to_jsonb(r) || jsonb_build_object(
               -- Fields of one kind share their blocks, so a number is found under phone or under fax.
               'seed', hashtext(CASE WHEN r.partner IS NULL AND a.kind <> 'identifier' THEN a.kind
                                     ELSE to_jsonb(r)::text END),
               'by_sound', coalesce(a.kind IN ('given_name', 'family_name') AND r.second IS NULL, false),
               -- The first characters of a code tell little.
               'by_hash', (p.fields > 3 AND p.kind IN ('postcode', 'phone', 'identifier', 'date', 'number')) IS TRUE)
               ORDER BY anchor, partner, backwards, need), '[]')
    FROM recipe r LEFT JOIN useful a ON a.field = r.anchor LEFT JOIN useful p ON p.field = r.partner
$$;

CREATE OR REPLACE FUNCTION pgmatch._plan_build(kinds text[], options jsonb) RETURNS void
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    profile constant jsonb := pgmatch._profile_fields(kinds);
    p pgmatch._plan;
    clues integer;
    letters float8;
BEGIN
    p.kinds := kinds;
    p.channels := pgmatch._chosen_channels(options);
    p.chosen := p.channels IS NOT NULL;
    p.channels := coalesce(p.channels, '{keys}');
    SELECT count(*), CASE WHEN min(source) = max(source) AND min(block) = max(block) THEN min(source) END
    INTO p.records, p.sole_source FROM records;
    -- The more records, the more of them agree by chance.
    p.margin := least(round(6 * log(p.records + 1.0) - 35), 3);
    p.stride := 1 + p.records / 250000;
    p.slots := pgmatch._plan_slots(profile);
    p.recipes := pgmatch._plan_recipes(profile, p.records);
    SELECT coalesce(bit_or(15::bigint << shift), 0) INTO p.crossed
    FROM jsonb_to_recordset(p.slots) AS (shift integer, crossed boolean) WHERE crossed;
    SELECT count(DISTINCT regexp_replace(kind, '.*_name|organisation', 'name')) FILTER (
               WHERE filled > 0.5 AND chance < 0.02
                 AND kind ~ '_name|organisation|address|postcode|phone|email|identifier|date'),
           coalesce(sum(filled * f.letters), 0),
           coalesce(array_agg(field ORDER BY f.letters > 100, kind NOT IN ('organisation', 'full_name'), field)
                        FILTER (WHERE kind NOT IN ('number', 'latitude', 'longitude')), array_agg(field), '{}')
    INTO clues, letters, p.text_fields FROM pgmatch._profiled(profile) f;
    p.token_fields := p.text_fields;

    IF clues >= 4 AND p.records > 20000 AND NOT p.channels && '{words, ngrams}' THEN
        -- Whole values tell these records apart. Only a name of several words needs its tokens too.
        p.token_fields := ARRAY(SELECT field FROM pgmatch._profiled(profile) WHERE kind IN ('organisation', 'full_name')
                                ORDER BY worth DESC, field LIMIT 1);
        SELECT 3 * cardinality(p.token_fields), 'none', 8, 0, 10 INTO p.width, p.pieces, p.reach, p.depth, p.k;
    ELSIF p.records <= 30000 THEN
        -- Short records have few keys, so they can afford pieces of every word, and need their text compared.
        p.width := CASE WHEN p.records <= 10000 THEN 40 ELSE 24 END;
        p.pieces := CASE WHEN letters < 40 THEN 'all' ELSE 'codes' END;
        p.depth := CASE WHEN letters < 40 OR cardinality(p.text_fields) = 1 THEN 14 ELSE 0 END;
        SELECT 10, 10 INTO p.reach, p.k;
    ELSIF p.records <= 200000 THEN
        SELECT 12, 'pairs', 8, 0, 8 INTO p.width, p.pieces, p.reach, p.depth, p.k;
    ELSE
        -- Fields of one word each are covered by their recipes.
        SELECT CASE WHEN p.kinds <@ '{given_name, family_name, category, postcode, date, number, boolean}' THEN 0
                    ELSE 6 END, 'none', 8, 0, 5
        INTO p.width, p.pieces, p.reach, p.depth, p.k;
    END IF;
    IF 'ngrams' = ANY (p.channels) THEN
        SELECT 48, 'trigrams' INTO p.width, p.pieces;
    ELSIF 'words' = ANY (p.channels) THEN
        p.width := greatest(p.width, 12);
    END IF;
    p.k := coalesce((options ->> 'k')::integer, p.k);
    p.reach := greatest(p.reach, (p.k + 1) / 2);

    DELETE FROM plan;
    INSERT INTO plan SELECT p.*;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._current_plan() RETURNS pgmatch._plan
LANGUAGE plpgsql STABLE AS $$
DECLARE
    p pgmatch._plan;
BEGIN
    SELECT * INTO p FROM plan;
    RETURN p;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._describe_plan() RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_strip_nulls(jsonb_build_object(
        'channels', channels, 'chosen_by', CASE WHEN chosen THEN 'user' ELSE 'pgmatch' END, 'k', k,
        'field_keys', jsonb_array_length(recipes), 'token_keys', width, 'window', 2 * reach,
        'compared_by_trigrams', depth, 'vector_gain', vector_gain))
    FROM plan
$$;
