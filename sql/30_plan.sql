-- Chooses a build's keys from its kinds, its row count and a fixed sample, never from the clock.

CREATE OR REPLACE FUNCTION pgmatch._build_tables() RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY['plan', 'tokens', 'keys', 'names', 'vectors'];

CREATE OR REPLACE FUNCTION pgmatch._is_name(kind text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN kind IN ('given_name', 'family_name', 'full_name');

-- Values of these kinds mean something only when whole, and their first letters tell little.
CREATE OR REPLACE FUNCTION pgmatch._is_code(kind text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN kind IN ('postcode', 'phone', 'email', 'identifier', 'date', 'number', 'latitude', 'longitude');

-- One row for each field that can tell records apart. `chance` is how often two of its values are equal.
-- The first terms of `chance` and `letters` are a prior, which is all that an empty table has.
CREATE OR REPLACE FUNCTION pgmatch._profile_fields(kinds text[]) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    WITH sample AS (
        SELECT norm FROM records ORDER BY hashint8(id), id LIMIT 3000
    ), counted AS (
        SELECT field, value, count(*)::float8 AS n
        FROM (SELECT DISTINCT norm FROM sample) s, unnest(norm) WITH ORDINALITY v(value, field)
        WHERE value IS NOT NULL
        GROUP BY 1, 2
    ), profile AS (
        SELECT field, kind,
               (1 + coalesce(sum(n), 0)) / (1 + (SELECT count(DISTINCT norm) FROM sample)) AS filled,
               (8 + coalesce(sum(n * length(value)), 0)) / (1 + coalesce(sum(n), 0)) AS letters,
               (CASE WHEN kind IN ('category', 'number') THEN 10 ELSE 1 END + coalesce(sum(n * (n - 1)), 0))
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
-- With few fields, the slots left over take shorter and longer heads and tails.
CREATE OR REPLACE FUNCTION pgmatch._plan_slots(profile jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    WITH parts AS (
        SELECT field, greatest(1, round(abs(share) * letters))::integer * sign(share)::integer AS size,
               row_number() OVER (
                   ORDER BY CASE WHEN turn > 1 AND chance > 0.02 THEN turn + 12 ELSE turn END,
                            pgmatch._is_name(kind) DESC, kind = 'date' DESC, kind = 'address' DESC,
                            chance < 1e-5, worth DESC, field) AS slot
        FROM pgmatch._profiled(profile),
             unnest('{0.5, -0.5, 0.25, -0.25, 0.75, -0.75, 0.12, -0.12, 0.37, -0.37, 0.62, -0.62, 9}'::float8[])
                 WITH ORDINALITY part(share, turn)
    )
    SELECT coalesce(jsonb_agg(jsonb_build_object('field', field, 'size', size, 'shift', 60 - 4 * slot) ORDER BY slot),
                    '[]')
    FROM parts
    WHERE slot <= 13
$$;

-- A recipe makes one key: the value of `anchor` (with that of `second`) names a block, and the value of `partner`
-- gives the record's place in it. `need` is how many slots of the sketch a neighbour must share.
CREATE OR REPLACE FUNCTION pgmatch._plan_recipes(profile jsonb, total bigint) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    WITH useful AS (
        SELECT *, count(*) OVER () AS fields FROM pgmatch._profiled(profile) WHERE filled > 0.05 AND letters < 80
    ), partners AS (
        -- What stays the same when a person moves comes first.
        SELECT (array_agg(field ORDER BY array_position('{family_name, given_name, date, full_name, organisation}', kind),
                                         chance < 1e-5, worth DESC, field))[1:3] AS list
        FROM useful WHERE chance < 0.1
    ), anchors AS (
        SELECT *, row_number() OVER (ORDER BY worth DESC, field) AS rank FROM useful WHERE fields > 3 AND chance < 0.02
    ), recipe AS (
        SELECT field AS anchor, NULL::integer AS second, false AS backwards,
               CASE WHEN chance * total < 3 AND kind IN ('phone', 'email', 'identifier') THEN NULL
                    ELSE list[coalesce(array_position(list, field), rank) % cardinality(list) + 1] END AS partner,
               CASE WHEN chance * total < 3 AND kind IN ('phone', 'email', 'identifier') THEN 0 ELSE 4 END AS need
        FROM anchors, partners
        WHERE rank <= 8
        UNION ALL
        -- With up to three fields, all but one name the block. A typo is far from one end of the one left out.
        SELECT rest[1], rest[2], backwards, field, 4
        FROM useful u, unnest('{false, true}'::boolean[]) backwards,
             LATERAL (SELECT array_agg(o.field ORDER BY o.worth DESC, o.field) FROM useful o WHERE o.field <> u.field) r(rest)
        WHERE fields <= 3 AND (chance < 0.01 OR NOT backwards)
    )
    SELECT coalesce(jsonb_agg(to_jsonb(r) || jsonb_build_object(
               -- Fields of one kind share their blocks, so a number is found under phone or under fax.
               'seed', CASE WHEN r.second IS NULL AND a.fields > 3 AND a.kind IN ('phone', 'email') THEN hashtext(a.kind)
                            ELSE hashtext(to_jsonb(r)::text) END,
               'by_sound', coalesce(a.kind IN ('given_name', 'family_name'), false),
               'by_hash', coalesce(pgmatch._is_code(p.kind) AND p.fields > 3, false))
               ORDER BY anchor, partner, backwards), '[]')
    FROM recipe r LEFT JOIN useful a ON a.field = r.anchor LEFT JOIN useful p ON p.field = r.partner
$$;

CREATE OR REPLACE FUNCTION pgmatch._plan_build(kinds text[], options jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    known constant text[] := '{keys, words, ngrams, sorted, vectors, semantic}';
    profile constant jsonb := pgmatch._profile_fields(kinds);
    p pgmatch._plan;
    identifying integer;
    letters float8;
BEGIN
    p.kinds := kinds;
    p.chosen := coalesce(options -> 'channels', 'null') <> 'null';
    p.channels := CASE WHEN p.chosen THEN ARRAY(SELECT jsonb_array_elements_text(jsonb_path_query_array(options, '$.channels[*]')))
                       ELSE '{keys}' END;
    IF NOT p.channels <@ known OR p.channels = '{}' OR p.channels @> '{vectors, semantic}' THEN
        RAISE EXCEPTION 'cannot find candidates by the channels %', options -> 'channels'
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = format('List one or more of %s, but not both vectors and semantic.', array_to_string(known, ', '));
    END IF;

    SELECT count(*), coalesce(min(source) = max(source) AND min(block) = max(block), false)
    INTO p.records, p.uniform FROM records;
    SELECT count(*) FILTER (WHERE f.filled > 0.5 AND f.chance < 0.02 AND kind IN (
               'given_name', 'family_name', 'address', 'postcode', 'phone', 'email', 'identifier', 'date', 'full_name')),
           coalesce(sum(f.filled * f.letters), 0),
           coalesce(array_agg(field ORDER BY f.letters > 100, field)
                        FILTER (WHERE kind NOT IN ('number', 'latitude', 'longitude')), '{}')
    INTO identifying, letters, p.text_fields FROM pgmatch._profiled(profile) f;
    p.slots := pgmatch._plan_slots(profile);
    p.recipes := pgmatch._plan_recipes(profile, p.records);
    p.stride := 1 + p.records / 250000;

    IF identifying >= 5 AND p.records > 20000 THEN
        SELECT 0, 'none', 8, 0, 8 INTO p.width, p.pieces, p.reach, p.depth, p.k;
    ELSIF p.records <= 30000 THEN
        SELECT 40, CASE WHEN letters < 50 THEN 'all' ELSE 'codes' END, 12, 16, 10 INTO p.width, p.pieces, p.reach, p.depth, p.k;
    ELSIF p.records <= 200000 THEN
        SELECT 12, 'pairs', 8, 10, 6 INTO p.width, p.pieces, p.reach, p.depth, p.k;
    ELSE
        SELECT 6, 'none', 6, 6, 4 INTO p.width, p.pieces, p.reach, p.depth, p.k;
    END IF;
    p.k := coalesce((options ->> 'k')::integer, p.k);
    p.reach := greatest(p.reach, p.k);
    p.depth := CASE WHEN p.depth > 0 THEN greatest(p.depth, p.k) ELSE 0 END;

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
        'compared_by_text', depth, 'vector_trial', trial))
    FROM plan
$$;
