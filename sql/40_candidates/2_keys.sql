-- A record's keys. The high half of a key names a block, and the low half is the record's place in that block.
-- The functions that return tables are inlined into their callers: keep them plain SQL, with no SET and not STRICT.
-- OFFSET 0 keeps the planner from copying a subquery's expressions to every place that reads them.

-- Letters that sound alike, folded together: john and jon, smyth and smith.
CREATE OR REPLACE FUNCTION pgmatch._fold(value text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN translate(value, 'yzch ', 'isk');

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

-- 13 slots of four bits, 0 for a missing value, above 8 bits that hash the whole record.
CREATE OR REPLACE FUNCTION pgmatch._sketch(p pgmatch._plan, norm text[]) RETURNS TABLE (sketch bigint)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(bit_or(
               ((hashtextextended(CASE WHEN size > 0 THEN left(value, size) ELSE right(value, -size) END, size)
                 & 0xFFFFFF) % 15 + 1) << shift), 0) | (hash_array(norm) & 0xFF)
    FROM jsonb_to_recordset(p.slots) AS slot(field integer, size integer, shift integer, folded boolean),
         LATERAL (SELECT CASE WHEN folded THEN pgmatch._fold(norm[field]) ELSE norm[field] END) v(value)
$$;

-- The sketch that the record would have with its given and family names swapped.
CREATE OR REPLACE FUNCTION pgmatch._swap_names(sketch bigint, crossed bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN ((sketch & crossed) >> 4) | ((sketch << 4) & crossed) | (sketch & ~(crossed | (crossed >> 4)));

-- The top bit of each slot that is not 0.
CREATE OR REPLACE FUNCTION pgmatch._filled_slots(sketch bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN (((sketch & 0x777777777777700) + 0x777777777777700) | sketch) & 0x888888888888800;

CREATE OR REPLACE FUNCTION pgmatch._shared_slots(sketch bigint, filled bigint, other bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN bit_count((filled & ~pgmatch._filled_slots(sketch # other))::bit(64));

-- Words, and the derived tokens that survive other spellings: two words run together, and pieces of words.
-- Scripts written without spaces always get pieces.
CREATE OR REPLACE FUNCTION pgmatch._tokens_of(p pgmatch._plan, norm text[])
RETURNS TABLE (token bigint, word text, form text)
LANGUAGE sql STABLE AS $$
    SELECT DISTINCT ON (1) hashtextextended(word, (step > 1)::integer), word,
           CASE step WHEN 0 THEN 'word' WHEN 1 THEN 'pair' ELSE 'piece' END
    FROM (
        SELECT step, CASE step WHEN 0 THEN word WHEN 1 THEN word || following
                               ELSE substr(padded, step - 1, size) END AS word
        FROM (
            -- Step 0 is the word, step 1 the pair, and the rest are pieces.
            SELECT *, generate_series(0, least(greatest(length(padded) - size + 2, (following IS NOT NULL)::int), 40))
                          AS step
            FROM (
                SELECT word, CASE WHEN p.pieces <> 'none' THEN following END AS following,
                       CASE WHEN p.pieces = 'trigrams' THEN ' ' || word || ' '
                            WHEN kind = 'email' THEN split_part(word, '@', 1) ELSE word END AS padded,
                       CASE WHEN octet_length(word) > 2 * length(word) THEN 2
                            WHEN p.pieces = 'trigrams' THEN 3
                            WHEN p.pieces = 'all' THEN 4
                            WHEN p.pieces <> 'codes' OR length(word) < 5 THEN NULL
                            WHEN kind IN ('phone', 'date', 'postcode') THEN NULL
                            WHEN kind IN ('given_name', 'family_name', 'full_name', 'email')
                                 OR word COLLATE "C" ~ '[0-9]' THEN 4
                       END AS size
                FROM (
                    SELECT unnest(words) AS word, unnest(words[2:]) AS following, kind
                    FROM (
                        SELECT (string_to_array(replace(norm[field], '|', ' '), ' '))[1:48] AS words,
                               p.kinds[field] AS kind
                        FROM unnest(p.token_fields) field
                        OFFSET 0
                    ) fields
                ) words
                OFFSET 0
            ) sized
        ) steps
        OFFSET 0
    ) spelt
    WHERE word IS NOT NULL
    ORDER BY 1, step
$$;

-- `seen` is how many records had the token at the first load.
CREATE OR REPLACE FUNCTION pgmatch._counted_tokens(p pgmatch._plan, norm text[])
RETURNS TABLE (token bigint, word text, form text, seen integer)
LANGUAGE sql STABLE AS $$
    SELECT t.*, coalesce((SELECT c.records FROM tokens c WHERE c.token = t.token), 1)
    FROM pgmatch._tokens_of(p, norm) t
    OFFSET 0
$$;

CREATE OR REPLACE FUNCTION pgmatch._rarity(p pgmatch._plan, seen integer) RETURNS float8
LANGUAGE sql IMMUTABLE
RETURN ln(1 + (p.records + 10)::float8 / greatest(seen, 2));

-- `seen` is NULL for a field key. In a `spelt` key, the place goes on with the letters that name the block.
-- `label` is what the block's records share.
-- The tiny last term of each weight makes it differ from those of the record's other keys.
CREATE OR REPLACE FUNCTION pgmatch._keys_of(p pgmatch._plan, norm text[], block bigint)
RETURNS TABLE (key bigint, weight float8, need integer, seen integer, spelt boolean, label text)
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._key(
               hashtextextended(
                   CASE WHEN anchor IS NULL THEN left(ordered, 3)
                        -- Soundex is empty outside the Latin script.
                        WHEN by_sound AND ascii(norm[anchor]) BETWEEN 97 AND 122
                        THEN pgmatch._soundex(norm[anchor])
                        ELSE norm[anchor] END,
                   seed # block # coalesce(hashtext(norm[second]), 0)),
               CASE WHEN by_hash THEN hashtext(ordered)
                    ELSE pgmatch._place(CASE WHEN anchor IS NULL THEN substr(ordered, 4) ELSE ordered END) END),
           CASE WHEN need = 0 THEN 4 ELSE 1 END + seed * 1e-16::float8, need, NULL::integer, anchor IS NULL,
           coalesce(norm[anchor], left(norm[partner], 3))
    FROM jsonb_to_recordset(p.recipes) AS recipe(anchor integer, second integer, partner integer, need integer,
                                                 seed bigint, backwards boolean, by_sound boolean, by_hash boolean),
         LATERAL (SELECT CASE WHEN backwards THEN reverse(norm[partner]) ELSE norm[partner] END) o(ordered)
    WHERE norm[coalesce(anchor, partner)] IS NOT NULL
    UNION ALL
    -- The block of a common token is ordered by the record's next commoner token, so it serves as a pair of the two.
    SELECT pgmatch._key(hashint8extended(token, block),
                        CASE WHEN seen > p.reach
                             THEN pgmatch._place(coalesce(lead(word) OVER w, first_value(word) OVER w)) END),
           pgmatch._rarity(p, seen) * CASE form WHEN 'word' THEN 1 ELSE 0.5::float8 END + token * 1e-25::float8,
           0, seen, false, word
    FROM (
        -- Most derived tokens that were seen once are accidents of one record, so they come last.
        SELECT *, CASE WHEN form <> 'word' AND seen = 1 THEN 2147483647 ELSE seen END AS turn
        FROM pgmatch._counted_tokens(p, norm)
        ORDER BY turn, token
        LIMIT p.width
    ) rarest
    WHERE p.width > 0
    WINDOW w AS (ORDER BY turn, token ROWS UNBOUNDED PRECEDING)
$$;

CREATE OR REPLACE FUNCTION pgmatch._record_keys(norm text[], block bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
BEGIN
    RETURN ARRAY(SELECT key FROM pgmatch._keys_of(p, norm, block));
END
$$;
