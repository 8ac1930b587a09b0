-- The channels that a user can add to keys: cosine ranking over words or character n-grams, and sorted neighbourhood.

-- A sparse vector of the tokens' rarities, or NULL if there are none.
CREATE OR REPLACE FUNCTION pgmatch._terms_of(p pgmatch._plan, norm text[])
RETURNS TABLE (words @extschema:vector@.sparsevec, ngrams @extschema:vector@.sparsevec)
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._as_sparsevec('{' || string_agg(term, ',' ORDER BY place) FILTER (WHERE is_word) || '}/536870912'),
           pgmatch._as_sparsevec(
               '{' || string_agg(term, ',' ORDER BY place) FILTER (WHERE NOT is_word) || '}/536870912')
    FROM (SELECT DISTINCT ON (place) place, is_word, place || ':' || pgmatch._rarity(p, seen)::real AS term
          FROM pgmatch._readings(norm) reading, pgmatch._counted_tokens(p, reading.fresh),
               LATERAL (SELECT (token & 536870911) + 1) at(place)
          WHERE is_word OR is_piece
          ORDER BY place, token
          LIMIT 16000) t
$$;

-- Keys gather three times as many contenders as are wanted, and the exact TF-IDF cosine ranks them.
CREATE OR REPLACE FUNCTION pgmatch._by_cosine(p pgmatch._plan, ids bigint[], target smallint)
RETURNS TABLE (record bigint, other bigint, channel text)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
DECLARE
    wide pgmatch._plan := p;
BEGIN
    wide.k := 3 * p.k;
    wide.depth := 0;
    RETURN QUERY
    SELECT r.record, r.other, r.name
    FROM (
        SELECT c.record, c.other, d.name,
               row_number() OVER (PARTITION BY c.record, d.name ORDER BY d.distance, c.other) AS rank
        FROM pgmatch._by_keys(wide, ids, target, false) c,
        LATERAL (SELECT * FROM terms t WHERE t.record = c.record OFFSET 0) a,
        LATERAL (SELECT * FROM terms t WHERE t.record = c.other OFFSET 0) b,
        LATERAL (VALUES ('words', pgmatch._cosine_distance(a.words, b.words)),
                        ('ngrams', pgmatch._cosine_distance(a.ngrams, b.ngrams))) d(name, distance)
        WHERE d.name = ANY (p.channels) AND d.distance < 1
    ) r
    WHERE r.rank <= p.k;
END
$$;

CREATE OR REPLACE FUNCTION pgmatch._names_of(p pgmatch._plan, ids bigint[])
RETURNS TABLE (record bigint, block bigint, source smallint, name text)
LANGUAGE sql STABLE AS $$
    SELECT id, block, source, left(fresh[p.text_fields[1]], 200)
    FROM pgmatch._readings_among(ids)
    WHERE fresh[p.text_fields[1]] IS NOT NULL
$$;

-- The two names before and the two after, in byte order: a name stands next to itself with a word added.
CREATE OR REPLACE FUNCTION pgmatch._by_sorting(p pgmatch._plan, ids bigint[], target smallint)
RETURNS TABLE (record bigint, other bigint)
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
    SELECT own.record, near.record
    FROM pgmatch._names_of(p, ids) own,
    LATERAL ((SELECT n.record FROM names n
              WHERE n.source = target AND n.block = own.block
                AND (n.name, n.record) > (own.name COLLATE "C", own.record)
              ORDER BY n.name, n.record LIMIT 2)
             UNION ALL
             (SELECT n.record FROM names n
              WHERE n.source = target AND n.block = own.block
                AND (n.name, n.record) < (own.name COLLATE "C", own.record)
              ORDER BY n.name DESC, n.record DESC LIMIT 2)) near
    WHERE near.record <> own.record
$$;
