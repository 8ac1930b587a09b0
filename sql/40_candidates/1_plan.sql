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

-- One row for each field that can tell records apart:
--   filled    the share of records that have a value
--   letters   a value's mean length
--   chance    its u probability: how often two of its values are equal
--   worth     how much the field tells on average, in nats
-- Each figure starts from a few imagined records, which are all that an empty table has.
-- Copies count once, and so do 30 or more records that share three clues. They are one entity, such as a walk-in
-- customer, and would make every field look useless for all others.
CREATE OR REPLACE FUNCTION pgmatch._profile_fields(kinds text[]) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    WITH drawn AS (
        SELECT norm, row_number() OVER (ORDER BY norm) AS number FROM records
        WHERE id = ANY (ARRAY(SELECT id FROM records ORDER BY hashint8(id), id LIMIT 3000)) GROUP BY norm
    ), cells AS (
        SELECT number, field, value, count(*) OVER (PARTITION BY field, value) AS holders
        FROM drawn, unnest(pgmatch._first_reading(norm)) WITH ORDINALITY v(value, field)
        WHERE value IS NOT NULL
    ), crowds AS (
        SELECT array_agg(number ORDER BY number) AS numbers
        FROM (SELECT number, array_agg(value ORDER BY field) AS clues FROM cells
              WHERE holders >= 30 AND kinds[field] = ANY (@kinds:clue@) GROUP BY number HAVING count(*) >= 3) c
        GROUP BY clues HAVING count(*) >= 30
    ), sample AS (
        SELECT number FROM drawn EXCEPT SELECT unnest(numbers[2:]) FROM crowds
    ), counted AS (
        SELECT field, value, count(*)::float8 AS n FROM cells WHERE number IN (TABLE sample) GROUP BY 1, 2
    ), totals AS (
        SELECT field, kind,
               coalesce(sum(n), 0) AS present,
               coalesce(sum(n * least(length(value), 200)), 0) AS all_letters,
               coalesce(sum(n) * (sum(n) - 1), 0) AS pairs,
               coalesce(sum(n * (n - 1)), 0) AS equal_pairs,
               CASE WHEN kind = ANY (@kinds:few_values@) THEN 200 ELSE 1 END AS imagined_equal_pairs
        FROM unnest(kinds) WITH ORDINALITY f(kind, field) LEFT JOIN counted USING (field)
        WHERE kind <> ALL (@kinds:no_keys@)
        GROUP BY 1, 2
    ), profile AS (
        SELECT field, kind,
               (1 + present) / (1 + (SELECT count(*) FROM sample)) AS filled,
               (8 + all_letters) / (1 + present) AS letters,
               (imagined_equal_pairs + equal_pairs) / (1000 + pairs) AS chance
        FROM totals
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

-- A value that hardly ever repeats, not even among duplicates, may be one that each row is given anew.
CREATE OR REPLACE FUNCTION pgmatch._never_repeats(chance float8) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN chance < 1e-5;

-- The sketch has 13 slots. Each hashes the head (size > 0) or the tail of a value: a typo spoils only one of the two.
-- The fields take slots in turns. With few fields, later turns take shorter and longer heads and tails.
-- The slots of a family name and a given name stand side by side and hash alike, so they can be compared crosswise.
CREATE OR REPLACE FUNCTION pgmatch._plan_slots(profile jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    WITH offers AS (
        SELECT f.*, turn, is_name,
               (sign(share) * greatest(1, round(abs(share) * usual_length)))::int AS size,
               -- A field with few values needs only one slot, and a mostly empty one can wait.
               CASE WHEN turn > 1 AND chance > 0.05 THEN 12 ELSE 0 END
                   + CASE WHEN filled < 0.2 THEN 2 ELSE 0 END AS delay
        FROM pgmatch._profiled(profile) f,
             LATERAL (SELECT kind = ANY (@kinds:name_part@)) n(is_name),
             LATERAL (SELECT CASE WHEN is_name THEN 6 ELSE letters END) l(usual_length),
             unnest('{0.5, -0.5, 0.3, -0.3, 0.7, -0.7, 0.15, -0.15, 0.85, -0.85, 1, -1, 9}'::float8[])
                 WITH ORDINALITY part(share, turn)
    ), slots AS (
        SELECT *, row_number() OVER (ORDER BY turn + delay, array_position(@domain:sketch_order@, kind),
                                              pgmatch._never_repeats(chance), worth DESC, field) AS slot
        FROM offers
        ORDER BY slot
        LIMIT 13
    )
    SELECT coalesce(jsonb_agg(jsonb_build_object(
               'field', s.field, 'size', s.size, 'shift', 60 - 4 * s.slot, 'folded', s.is_name,
               'crossed', (s.kind = 'family_name' AND beside.kind = 'given_name' AND beside.turn = s.turn) IS TRUE)
               ORDER BY s.slot), '[]')
    FROM slots s LEFT JOIN slots beside ON beside.slot = s.slot + 1
$$;

-- The profile of the fields that are full and short enough to make field keys.
CREATE OR REPLACE FUNCTION pgmatch._key_fields(profile jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(jsonb_agg(f), '[]') FROM pgmatch._profiled(profile) f
    WHERE filled > 0.05 AND letters < 80 OR kind = ANY (@kinds:contact@)
$$;

-- The three best fields by which to order a block. What stays the same when a person moves comes first.
CREATE OR REPLACE FUNCTION pgmatch._partner_fields(key_fields jsonb) RETURNS integer[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT (array_agg(field ORDER BY filled < 0.5, array_position(@domain:partner_order@, kind),
                                     pgmatch._never_repeats(chance), worth DESC, field))[1:3]
    FROM pgmatch._profiled(key_fields)
    WHERE chance < 0.1
$$;

-- A recipe makes one key. The three functions below each give recipes of one sort:
--   anchor      the field whose value names the block; with none, the partner's first letters name it
--   second      a further field whose value also names the block
--   backwards   whether the partner is read from its end
--   need        how many slots of the sketch a neighbour must share
--   partner     the field whose value gives the record's place in the block

-- Blocks that one field's whole value names.
CREATE OR REPLACE FUNCTION pgmatch._anchored_recipes(key_fields jsonb, total bigint)
RETURNS TABLE (anchor integer, second integer, backwards boolean, need integer, partner integer)
LANGUAGE sql IMMUTABLE AS $$
    WITH judged AS (
        SELECT *, kind = ANY (@kinds:identifying@) AND chance * total < 3 AS nearly_unique,
               jsonb_array_length(key_fields) > 3 AND (chance < 0.02 OR kind = 'family_name') AS selective
        FROM pgmatch._profiled(key_fields)
    ), ranked AS (
        SELECT *, row_number() OVER (PARTITION BY nearly_unique
                                     ORDER BY kind = ANY (@kinds:strong_anchor@) DESC, kind = ANY (@kinds:weak_anchor@),
                                              worth DESC, field) AS rank
        FROM judged WHERE nearly_unique OR selective
    ), anchors AS (
        SELECT * FROM ranked WHERE rank <= CASE WHEN total > 200000 THEN 4 ELSE 5 END
    )
    -- Sharing a nearly unique value is enough to make a candidate.
    SELECT field, NULL::integer, false, 0, NULL::integer FROM anchors WHERE nearly_unique
    UNION ALL
    -- The others take the partners in rotation. One that is itself a partner takes the next.
    SELECT field, NULL, false, 3, partners[turn % cardinality(partners) + 1]
    FROM anchors, pgmatch._partner_fields(key_fields) AS partners,
         coalesce(array_position(partners, field), CASE kind WHEN 'family_name' THEN 0 ELSE rank END) AS turn
    WHERE NOT nearly_unique
$$;

-- With up to three fields, each of the best two in turn orders a block that the others name. It is read both ways,
-- since a typo is far from one of its ends. The best two also make keys alone, for when the third is missing or wrong.
CREATE OR REPLACE FUNCTION pgmatch._few_field_recipes(key_fields jsonb)
RETURNS TABLE (anchor integer, second integer, backwards boolean, need integer, partner integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT anchor, second, backwards, 3, partner
    FROM (SELECT array_agg(field ORDER BY worth DESC, field) FROM pgmatch._profiled(key_fields)) b(best),
         LATERAL (VALUES (best[2], best[1]), (best[1], best[2])) pair(anchor, partner),
         LATERAL (VALUES (best[3], false), (best[3], true), (NULL, false)) way(second, backwards)
    WHERE cardinality(best) <= 3 AND partner IS NOT NULL
$$;

-- The most telling field that holds a name of several words, if there is one.
CREATE OR REPLACE FUNCTION pgmatch._whole_name_field(profile jsonb) RETURNS SETOF integer
LANGUAGE sql IMMUTABLE AS $$
    SELECT field FROM pgmatch._profiled(profile) WHERE kind = ANY (@kinds:whole_name@)
    ORDER BY worth DESC, field LIMIT 1
$$;

-- Such a name is seldom repeated whole, so it is also found by its start and by its end.
CREATE OR REPLACE FUNCTION pgmatch._name_recipes(key_fields jsonb)
RETURNS TABLE (anchor integer, second integer, backwards boolean, need integer, partner integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT NULL::integer, NULL::integer, backwards, 2, field
    FROM pgmatch._whole_name_field(key_fields) AS field, unnest('{false, true}'::boolean[]) AS backwards
    WHERE jsonb_array_length(key_fields) > 1
$$;

-- All recipes, each with how its values are hashed. Recipes with one `seed` share their blocks.
CREATE OR REPLACE FUNCTION pgmatch._plan_recipes(profile jsonb, total bigint) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    key_fields constant jsonb := pgmatch._key_fields(profile);
BEGIN RETURN (
    SELECT coalesce(jsonb_agg(to_jsonb(r) || jsonb_build_object(
               -- Fields of one kind share their blocks, so a number is found under phone or under fax.
               'seed', hashtext(CASE WHEN r.partner IS NULL AND a.kind <> ALL (@kinds:serial@) THEN a.kind
                                     ELSE to_jsonb(r)::text END),
               'by_sound', (a.kind = ANY (@kinds:name_part@) AND r.second IS NULL) IS TRUE,
               'by_hash', (p.kind = ANY (@kinds:hashed_order@) AND jsonb_array_length(key_fields) > 3) IS TRUE)
               ORDER BY anchor, partner, backwards, need, second), '[]')
    FROM (SELECT * FROM pgmatch._anchored_recipes(key_fields, total)
          UNION SELECT * FROM pgmatch._few_field_recipes(key_fields)
          UNION SELECT * FROM pgmatch._name_recipes(key_fields)) r
    LEFT JOIN pgmatch._profiled(key_fields) a ON a.field = r.anchor
    LEFT JOIN pgmatch._profiled(key_fields) p ON p.field = r.partner
);
END
$$;

-- How many kinds of field tell these records apart by their whole values. All kinds of name count as one.
CREATE OR REPLACE FUNCTION pgmatch._count_clues(profile jsonb) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT count(DISTINCT CASE WHEN kind = ANY (@kinds:name_part@ || @kinds:whole_name@) THEN 'name' ELSE kind END)
    FROM pgmatch._profiled(profile)
    WHERE kind = ANY (@kinds:clue@) AND filled > 0.5 AND chance < 0.02
$$;

-- The fields that make up a record's text: names first, and long texts last. Numbers count only if there is no other.
CREATE OR REPLACE FUNCTION pgmatch._text_fields(profile jsonb) RETURNS integer[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(array_agg(field ORDER BY letters > 100, kind = ANY (@kinds:whole_name@) DESC, field)
                        FILTER (WHERE kind <> ALL (@domain:numeric_kinds@)),
                    array_agg(field), '{}')
    FROM pgmatch._profiled(profile)
$$;

CREATE OR REPLACE FUNCTION pgmatch._is_short(profile jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(sum(filled * letters), 0) < 40 FROM pgmatch._profiled(profile)
$$;

-- Sets how many token keys and candidates a record gets. The larger the table, the fewer it can afford.
CREATE OR REPLACE FUNCTION pgmatch._plan_effort(p pgmatch._plan, profile jsonb) RETURNS pgmatch._plan
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    is_short constant boolean := pgmatch._is_short(profile);
BEGIN
    p.token_fields := p.text_fields;
    p.pieces := 'none';
    p.reach := 8;
    p.depth := 0;
    IF pgmatch._count_clues(profile) >= 4 AND p.records > 20000 AND NOT p.channels && '{words, ngrams}' THEN
        -- Whole values tell these records apart. Only a name of several words needs its tokens too.
        p.token_fields := ARRAY(SELECT pgmatch._whole_name_field(profile));
        p.width := 3 * cardinality(p.token_fields);
        p.k := 10;
    ELSIF p.records <= 30000 THEN
        -- Short records have few keys, so they can afford pieces of every word, and need their text compared.
        p.width := CASE WHEN p.records <= 10000 THEN 40 ELSE 24 END;
        p.pieces := CASE WHEN is_short THEN 'all' ELSE 'codes' END;
        p.depth := CASE WHEN is_short OR cardinality(p.text_fields) = 1 THEN 14 ELSE 0 END;
        p.reach := 10;
        p.k := 10;
    ELSIF p.records <= 200000 THEN
        p.width := 12;
        p.pieces := 'pairs';
        p.k := 8;
    ELSE
        p.width := CASE WHEN p.kinds <@ @kinds:one_word@ THEN 0 ELSE 6 END;
        p.k := 5;
    END IF;
    IF 'ngrams' = ANY (p.channels) THEN
        p.width := 48;
        p.pieces := 'trigrams';
    ELSIF 'words' = ANY (p.channels) THEN
        p.width := greatest(p.width, 12);
    END IF;
    RETURN p;
END
$$;

-- The fields whose words also make keys by their sound: those that mix scripts, and a person's whole name if there is
-- little else to find it by.
CREATE OR REPLACE FUNCTION pgmatch._sound_fields(p pgmatch._plan, profile jsonb) RETURNS integer[]
LANGUAGE sql STABLE AS $$
    WITH sample AS (
        SELECT norm FROM records WHERE id = ANY (ARRAY(SELECT id FROM records ORDER BY hashint8(id), id LIMIT 3000))
    )
    SELECT ARRAY(
        SELECT field FROM unnest(p.token_fields) field
        WHERE p.kinds[field] = 'full_name' AND pgmatch._is_short(profile)
           OR p.kinds[field] <> 'address' AND pgmatch._count_clues(profile) < 4
              AND (SELECT avg(pgmatch._has_spelling(norm[field])::integer) BETWEEN 0.01 AND 0.99 FROM sample))
$$;

-- The migration that makes pgmatch._plan says what each of its columns means.
CREATE OR REPLACE FUNCTION pgmatch._plan_build(kinds text[], options jsonb) RETURNS void
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    profile constant jsonb := pgmatch._profile_fields(kinds);
    p pgmatch._plan;
BEGIN
    p.kinds := kinds;
    p.channels := pgmatch._chosen_channels(options);
    p.chosen := p.channels IS NOT NULL;
    p.channels := coalesce(p.channels, '{keys}');
    SELECT count(*), CASE WHEN min(source) = max(source) AND min(block) = max(block) THEN min(source) END
    INTO p.records, p.sole_source FROM records;
    -- The more records, the more of them agree by chance: the margin rises by 6 for each tenfold, up to 3.
    p.margin := least(round(6 * log(p.records + 1.0) - 35), 3);
    p.stride := 1 + p.records / 250000;
    p.slots := pgmatch._plan_slots(profile);
    SELECT coalesce(bit_or(15::bigint << shift), 0) INTO p.crossed
    FROM jsonb_to_recordset(p.slots) AS (shift integer, crossed boolean) WHERE crossed;
    p.recipes := pgmatch._plan_recipes(profile, p.records);
    p.text_fields := pgmatch._text_fields(profile);
    p := pgmatch._plan_effort(p, profile);
    p.sound_fields := pgmatch._sound_fields(p, profile);
    -- Without rivals, every plausible record is wanted, and not only the best.
    p.every_copy := options @> '{"rank_features": false}';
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
