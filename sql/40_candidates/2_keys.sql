-- A record's keys. The high half of a key names a block, and the low half is the record's place in that block.
-- The functions that return tables are inlined into their callers: keep them plain SQL, with no SET and not STRICT.
-- OFFSET 0 keeps the planner from copying a subquery's expressions to every place that reads them.

-- Letters that sound alike, folded together: john and jon, smyth and smith. translate() would be slower.
CREATE OR REPLACE FUNCTION pgmatch._fold(value text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN replace(replace(replace(replace(replace(value, 'y', 'i'), 'z', 's'), 'c', 'k'), 'h', ''), ' ', '');

-- The first letters of a value as a 32-bit number.
CREATE OR REPLACE FUNCTION pgmatch._place(value text) RETURNS bigint
LANGUAGE sql STABLE
RETURN ('x' || encode(convert_to(pgmatch._fold(left(value, 6)), 'UTF8'), 'hex'))::bit(32)::bigint;

CREATE OR REPLACE FUNCTION pgmatch._key(hash bigint, place bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN (hash << 32) | (coalesce(place, 0) & 0xFFFFFFFF);

-- Each source has blocks of its own.
CREATE OR REPLACE FUNCTION pgmatch._key_in(key bigint, source smallint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN key # (source::bigint << 32);

-- What a slot of the sketch holds: from 1 to 15, by the head (size > 0) or the tail of a value.
CREATE OR REPLACE FUNCTION pgmatch._slot_hash(value text, size integer) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN (hashtextextended(CASE WHEN size > 0 THEN left(value, size) ELSE right(value, -size) END, size) & 0xFFFFFF)
    % 15 + 1;

-- One slot in its place in the sketch. It is 0 for a missing value.
CREATE OR REPLACE FUNCTION pgmatch._slot(value text, size integer, shift integer, folded boolean) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN coalesce(pgmatch._slot_hash(CASE WHEN folded THEN pgmatch._fold(value) ELSE value END, size) << shift, 0);

-- The 8 bits below the slots hash the whole record, or tell its copies apart if the plan wants every one.
CREATE OR REPLACE FUNCTION pgmatch._sketch_tail(p pgmatch._plan, norm text[], id bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT (hash_array(norm) + CASE WHEN p.every_copy THEN id ELSE 0 END) & 0xFF
$$;

CREATE OR REPLACE FUNCTION pgmatch._slots(p pgmatch._plan)
RETURNS TABLE (field integer, size integer, shift integer, folded boolean)
LANGUAGE sql STABLE AS $$
    SELECT * FROM jsonb_to_recordset(p.slots) AS slot(field integer, size integer, shift integer, folded boolean)
$$;

-- 13 slots of four bits, and the tail.
CREATE OR REPLACE FUNCTION pgmatch._sketch(p pgmatch._plan, norm text[], id bigint) RETURNS TABLE (sketch bigint)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(bit_or(pgmatch._slot(norm[field], size, shift, folded)), 0) | pgmatch._sketch_tail(p, norm, id)
    FROM pgmatch._slots(p)
$$;

-- The sketch that the record would have with its given and family names swapped.
CREATE OR REPLACE FUNCTION pgmatch._swap_names(sketch bigint, crossed bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN ((sketch & crossed) >> 4) | ((sketch << 4) & crossed) | (sketch & ~(crossed | (crossed >> 4)));

-- The top bit of each slot that is not 0. Adding 7 to a slot's lower three bits carries into it if any of them is set.
CREATE OR REPLACE FUNCTION pgmatch._filled_slots(sketch bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN (((sketch & 0x777777777777700) + 0x777777777777700) | sketch) & 0x888888888888800;

-- As 16 leaves 1 when divided by 15, the remainder is the sum of the hexadecimal digits, of which 13 can be 1.
CREATE OR REPLACE FUNCTION pgmatch._count_slots(top_bits bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN (top_bits >> 3) % 15;

-- In how many of the `filled` slots two sketches agree.
CREATE OR REPLACE FUNCTION pgmatch._shared_slots(sketch bigint, filled bigint, other bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN pgmatch._count_slots(filled & ~pgmatch._filled_slots(sketch # other));

-- A square that holds a position, of about 300 m for turns 0 to 2 and 3 km for 3 to 5. The three grids of a size are
-- shifted against each other, so two positions within a third of it always share a square.
CREATE OR REPLACE FUNCTION pgmatch._square(latitude text, longitude text, turn integer) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    side constant numeric := CASE WHEN turn < 3 THEN 0.003 ELSE 0.03 END;
BEGIN
    RETURN concat_ws(',', turn, floor(latitude::numeric / side + turn / 3.0),
                     floor(longitude::numeric / side + turn / 3.0));
END
$$;

-- The first 48 words of each field that makes token keys, each with the word after it. The skeletons of the
-- words of `sound_fields` are further words, and so are the squares around a position.
CREATE OR REPLACE FUNCTION pgmatch._words_of(p pgmatch._plan, norm text[])
RETURNS TABLE (word text, following text, kind text)
LANGUAGE sql STABLE AS $$
    SELECT unnest(words), unnest(words[2:]), kind
    FROM (
        SELECT (string_to_array(replace(norm[field], '|', ' '), ' '))[1:48] AS words, p.kinds[field] AS kind
        FROM unnest(p.token_fields) field
        UNION ALL
        SELECT (array_remove(string_to_array(pgmatch._skeleton(norm[field]), ' '), ''))[1:48], 'sound'
        FROM unnest(p.sound_fields) field
        UNION ALL
        SELECT ARRAY[pgmatch._square(norm[array_position(p.kinds, 'latitude')],
                                     norm[array_position(p.kinds, 'longitude')], turn)], 'square'
        FROM generate_series(0, 5) turn WHERE p.kinds @> '{latitude, longitude}'
        OFFSET 0
    ) fields
$$;

-- How long the pieces of a word are, or NULL if it is not cut up. `pieces` is the plan's choice.
CREATE OR REPLACE FUNCTION pgmatch._piece_length(pieces text, kind text, word text) RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN kind = 'square' THEN NULL
    WHEN octet_length(word) > 2 * length(word) THEN 2  -- a script that is written without spaces
    WHEN pieces = 'trigrams' OR pieces = 'all' AND kind = 'sound' THEN 3
    WHEN pieces = 'all' THEN 4
    WHEN pieces <> 'codes' OR length(word) < 5 OR kind = ANY (@kinds:fixed_format@) THEN NULL
    WHEN kind = ANY (@kinds:pieces@) OR word COLLATE "C" ~ '[0-9]' THEN 4
END;

-- The text from which a word's pieces are cut. Many people share the domain of an email address.
CREATE OR REPLACE FUNCTION pgmatch._piece_source(pieces text, kind text, word text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN pieces = 'trigrams' THEN ' ' || word || ' '
    WHEN kind = 'email' THEN split_part(word, '@', 1)
    ELSE word
END;

-- Words, and the derived tokens that survive other spellings: two words run together, and pieces of words.
CREATE OR REPLACE FUNCTION pgmatch._tokens_of(p pgmatch._plan, norm text[])
RETURNS TABLE (token bigint, word text, is_word boolean, is_piece boolean)
LANGUAGE sql STABLE AS $$
    WITH words AS MATERIALIZED (
        SELECT *, pgmatch._piece_length(p.pieces, kind, word) AS size FROM pgmatch._words_of(p, norm)
        WHERE word IS NOT NULL
    ), cut AS (
        SELECT pgmatch._piece_source(p.pieces, kind, word) AS whole, size FROM words WHERE size IS NOT NULL
    ), derived AS (
        SELECT word, true AS is_word, false AS is_piece FROM words
        UNION ALL
        SELECT word || following, false, false FROM words WHERE following IS NOT NULL AND p.pieces <> 'none'
        UNION ALL
        SELECT substr(whole, generate_series(1, least(length(whole) - size + 1, 39)), size), false, true FROM cut
        OFFSET 0
    )
    SELECT DISTINCT ON (1) hashtextextended(word, is_piece::integer), * FROM derived ORDER BY 1, is_word DESC
$$;

-- `seen` is how many records had the token at the first load. A bulk step gives all of `pgmatch._token_counts()`.
CREATE OR REPLACE FUNCTION pgmatch._counted_tokens(
    p pgmatch._plan, norm text[], known bigint[] DEFAULT NULL, counts integer[] DEFAULT NULL
) RETURNS TABLE (token bigint, word text, is_word boolean, is_piece boolean, seen integer)
LANGUAGE sql STABLE AS $$
    SELECT t.token, word, is_word, is_piece, coalesce(CASE
               WHEN known IS NULL THEN (SELECT c.records FROM tokens c WHERE c.token = t.token)
               WHEN known[at] = t.token THEN counts[at] END, 1)
    FROM (SELECT *, width_bucket(token, known) AS at FROM pgmatch._tokens_of(p, norm) OFFSET 0) t
    OFFSET 0
$$;

CREATE OR REPLACE FUNCTION pgmatch._rarity(p pgmatch._plan, seen integer) RETURNS float8
LANGUAGE sql IMMUTABLE
RETURN ln(1 + (p.records + 10)::float8 / greatest(seen, 2));

-- A number far below any real weight, from a hash of so many bits. Where neighbours would tie, it favours those that
-- share particular keys. Otherwise the lowest ids would win every tie, and the candidates would crowd around them.
CREATE OR REPLACE FUNCTION pgmatch._tie_breaker(hash bigint, bits integer) RETURNS float8
LANGUAGE sql IMMUTABLE
RETURN hash * CASE bits WHEN 32 THEN 1e-16::float8 WHEN 64 THEN 1e-25::float8 END;

-- The plan's recipes, which 1_plan.sql describes. A nearly unique value counts for more.
CREATE OR REPLACE FUNCTION pgmatch._recipes(p pgmatch._plan)
RETURNS TABLE (anchor integer, second integer, partner integer, need integer, seed bigint, backwards boolean,
               by_sound boolean, by_hash boolean, weight float8)
LANGUAGE sql STABLE AS $$
    SELECT *, CASE WHEN need = 0 THEN 4 ELSE 1 END + pgmatch._tie_breaker(seed, 32)
    FROM jsonb_to_recordset(p.recipes) AS recipe(anchor integer, second integer, partner integer, need integer,
                                                 seed bigint, backwards boolean, by_sound boolean, by_hash boolean)
$$;

-- Whether the reading has a value for a recipe, and something `fresh`.
CREATE OR REPLACE FUNCTION pgmatch._makes_key(
    norm text[], fresh text[], anchor integer, second integer, partner integer
) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN norm[coalesce(anchor, partner)] IS NOT NULL
   AND coalesce(fresh[anchor], fresh[partner], fresh[second]) IS NOT NULL;

CREATE OR REPLACE FUNCTION pgmatch._read_from(value text, backwards boolean) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN backwards THEN reverse(value) ELSE value END;

-- `ordered` is the partner's value, as the recipe reads it.
CREATE OR REPLACE FUNCTION pgmatch._field_key(
    norm text[], block bigint, anchor integer, second integer, ordered text, seed bigint, by_sound boolean,
    by_hash boolean
) RETURNS bigint
LANGUAGE sql STABLE
RETURN pgmatch._key(
    hashtextextended(
        CASE WHEN anchor IS NULL THEN left(ordered, 3)
             -- Soundex is empty outside the Latin script.
             WHEN by_sound AND ascii(norm[anchor]) BETWEEN 97 AND 122 THEN pgmatch._soundex(norm[anchor])
             ELSE norm[anchor] END,
        seed # block # CASE WHEN second IS NULL THEN 0 ELSE coalesce(hashtext(norm[second]), 0) END),
    CASE WHEN ordered IS NULL THEN NULL
         WHEN by_hash THEN hashtext(ordered)
         ELSE pgmatch._place(CASE WHEN anchor IS NULL THEN substr(ordered, 4) ELSE ordered END) END);

-- A key for each recipe that makes one of this reading.
CREATE OR REPLACE FUNCTION pgmatch._field_keys(p pgmatch._plan, norm text[], fresh text[], block bigint)
RETURNS TABLE (key bigint, weight float8, min_shared integer, by_letters boolean, label text)
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._field_key(norm, block, anchor, second, pgmatch._read_from(norm[partner], backwards),
                              seed, by_sound, by_hash),
           weight, need, anchor IS NULL, coalesce(norm[anchor], left(norm[partner], 3))
    FROM pgmatch._recipes(p)
    WHERE pgmatch._makes_key(norm, fresh, anchor, second, partner)
$$;

-- A key for each of the record's rarest tokens. A block that is too large to read whole is ordered by the record's
-- next commoner token, so that it serves as a block of the two together.
CREATE OR REPLACE FUNCTION pgmatch._token_keys(
    p pgmatch._plan, norm text[], block bigint, known bigint[] DEFAULT NULL, counts integer[] DEFAULT NULL
) RETURNS TABLE (key bigint, weight float8, seen integer, label text)
LANGUAGE sql STABLE AS $$
    WITH rarest AS (
        -- Most derived tokens that were seen once are accidents of one record, so they come last.
        SELECT *, CASE WHEN NOT is_word AND seen = 1 THEN 2147483647 ELSE seen END AS turn
        FROM pgmatch._counted_tokens(p, norm, known, counts)
        ORDER BY turn, token
        LIMIT p.width
    )
    SELECT pgmatch._key(hashint8extended(token, block),
                        CASE WHEN seen > p.reach
                             THEN pgmatch._place(coalesce(lead(word) OVER w, first_value(word) OVER w)) END),
           pgmatch._rarity(p, seen) * CASE WHEN is_word THEN 1 ELSE 0.5::float8 END + pgmatch._tie_breaker(token, 64),
           seen, word
    FROM rarest
    WHERE p.width > 0
    WINDOW w AS (ORDER BY turn, token ROWS UNBOUNDED PRECEDING)
$$;

-- The same, never inlined. Starting that part of a query takes longer than running it on one record, and is in vain if
-- the plan has no token keys.
CREATE OR REPLACE FUNCTION pgmatch._token_keys_of_one(p pgmatch._plan, norm text[], block bigint)
RETURNS TABLE (key bigint, weight float8, seen integer, label text)
LANGUAGE plpgsql STABLE ROWS 10 AS $$
BEGIN
    RETURN QUERY SELECT * FROM pgmatch._token_keys(p, norm, block);
END
$$;

-- The keys of one reading of a record. It is `alone` if the query is about no other record.
--   weight       what sharing the block adds to a neighbour's rank
--   min_shared   how many slots of the sketch a neighbour must share
--   seen         how many records had the token; NULL for a field key
--   by_letters   whether the place goes on with the letters that name the block
--   label        what the block's records share
CREATE OR REPLACE FUNCTION pgmatch._reading_keys(
    p pgmatch._plan, norm text[], fresh text[], block bigint, alone boolean DEFAULT false
) RETURNS TABLE (key bigint, weight float8, min_shared integer, seen integer, by_letters boolean, label text)
LANGUAGE sql STABLE AS $$
    SELECT key, weight, min_shared, NULL::integer, by_letters, label FROM pgmatch._field_keys(p, norm, fresh, block)
    UNION ALL
    SELECT key, weight, 0, seen, false, label FROM pgmatch._token_keys(p, fresh, block) WHERE NOT alone
    UNION ALL
    SELECT key, weight, 0, seen, false, label FROM pgmatch._token_keys_of_one(p, fresh, block)
    WHERE alone AND p.width > 0
$$;

-- The keys of all of a record's readings. 60_live/search.sql says what `plans_for` is.
CREATE OR REPLACE FUNCTION pgmatch._record_keys(norm text[], block bigint, plans_for anyelement DEFAULT 0)
RETURNS bigint[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
BEGIN
    RETURN ARRAY(SELECT key FROM pgmatch._readings(_record_keys.norm) r,
                                  pgmatch._reading_keys(p, r.norm, r.fresh, block, alone => true));
END
$$;
