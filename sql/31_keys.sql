-- A record's keys. The high half of a key names a block, and the low half is the record's place in that block.
-- The functions that return tables are inlined into their callers: keep them plain SQL, with no SET and not STRICT.

-- The first letters of a value as a 32-bit number, with letters that sound alike folded together.
CREATE OR REPLACE FUNCTION pgmatch._place(value text) RETURNS bigint
LANGUAGE sql STABLE
RETURN ('x' || encode(convert_to(translate(left(value, 6), 'yzch ', 'isk'), 'UTF8'), 'hex'))::bit(32)::bigint;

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
               ((hashtextextended(CASE WHEN size > 0 THEN left(norm[field], size) ELSE right(norm[field], -size) END, shift)
                 & 0xFFFFFF) % 15 + 1) << shift), 0) | (hash_array(norm) & 0xFF)
    FROM jsonb_to_recordset(p.slots) AS slot(field integer, size integer, shift integer)
$$;

-- The top bit of each slot that is not 0.
CREATE OR REPLACE FUNCTION pgmatch._filled_slots(sketch bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN (((sketch & 0x777777777777700) + 0x777777777777700) | sketch) & 0x888888888888800;

-- Words, and the derived tokens that survive other spellings: two words run together, and pieces of words.
-- Scripts written without spaces always get pieces.
CREATE OR REPLACE FUNCTION pgmatch._tokens_of(p pgmatch._plan, norm text[])
RETURNS TABLE (token bigint, word text, derived boolean)
LANGUAGE sql STABLE AS $$
    SELECT hashtextextended(t.word, 0), t.word, min(t.step) > 0
    FROM (
        SELECT step, CASE WHEN step = 0 THEN word WHEN step = 1 THEN word || following
                          ELSE '#' || substr(word, step - 1, size) END AS word
        FROM (
            SELECT word, following, size,
                   generate_series(0, CASE WHEN size < length(word) THEN least(length(word) - size + 2, 40)
                                           ELSE 1 END) AS step
            FROM (
                SELECT word, CASE WHEN p.pieces <> 'none' THEN following END AS following,
                       CASE WHEN octet_length(word) > 2 * length(word) THEN 2
                            WHEN p.pieces = 'all' THEN 4
                            WHEN p.pieces = 'codes' AND length(word) > 4 AND NOT whole
                                 AND word COLLATE "C" ~ '[0-9]' THEN 4 END AS size
                FROM (
                    SELECT unnest(words[1:48]) AS word, unnest(words[2:48]) AS following, whole
                    FROM (
                        SELECT string_to_array(replace(norm[field], '|', ' '), ' ') AS words,
                               p.kinds[field] IN ('phone', 'email', 'date', 'postcode') AS whole
                        FROM unnest(p.text_fields) field
                        OFFSET 0
                    ) fields
                ) words
                OFFSET 0
            ) sized
        ) steps
    ) t
    WHERE t.word IS NOT NULL
    GROUP BY t.word COLLATE "C", t.word
$$;

-- `seen` is how many records had the key's token at the first load, and NULL for a field key.
CREATE OR REPLACE FUNCTION pgmatch._keys_of(p pgmatch._plan, norm text[], block bigint)
RETURNS TABLE (key bigint, weight real, need integer, seen integer)
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._key(
               hashtextextended(
                   -- Soundex is empty outside the Latin script.
                   CASE WHEN anchor IS NULL THEN ''
                        WHEN by_sound AND ascii(norm[anchor]) BETWEEN 97 AND 122
                        THEN @extschema:fuzzystrmatch@.soundex(norm[anchor])
                        ELSE norm[anchor] END,
                   seed # block # coalesce(hashtext(norm[second]), 0)),
               CASE WHEN by_hash THEN hashtext(norm[partner])
                    ELSE pgmatch._place(CASE WHEN backwards THEN reverse(norm[partner]) ELSE norm[partner] END) END),
           (CASE WHEN need = 0 THEN 4 ELSE 1 END)::real, need, NULL::integer
    FROM jsonb_to_recordset(p.recipes) AS recipe(anchor integer, second integer, partner integer, need integer,
                                                 seed bigint, backwards boolean, by_sound boolean, by_hash boolean)
    WHERE norm[coalesce(anchor, partner)] IS NOT NULL
    UNION ALL
    -- The block of a common token is ordered by the record's next commoner token, so it serves as a pair of the two.
    SELECT pgmatch._key(hashint8extended(token, block),
                        CASE WHEN seen > p.reach THEN pgmatch._place(coalesce(lead(word) OVER w, first_value(word) OVER w)) END),
           (ln(1 + (p.records + 10)::real / greatest(seen, 2)) * CASE WHEN derived THEN 0.5 ELSE 1 END)::real, 0, seen
    FROM (
        SELECT * FROM (
            SELECT t.*, coalesce((SELECT c.records FROM tokens c WHERE c.token = t.token), 1) AS seen
            FROM pgmatch._tokens_of(p, norm) t
            OFFSET 0
        ) counted
        ORDER BY derived AND seen = 1, seen, token
        LIMIT p.width
    ) rarest
    WHERE p.width > 0
    WINDOW w AS (ORDER BY derived AND seen = 1, seen, token)
$$;

CREATE OR REPLACE FUNCTION pgmatch._record_keys(norm text[], block bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    p constant pgmatch._plan := pgmatch._current_plan();
BEGIN
    RETURN ARRAY(SELECT key FROM pgmatch._keys_of(p, norm, block));
END
$$;
