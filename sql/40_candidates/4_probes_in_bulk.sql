-- The probes of many records at once. `_probes` goes through the plan's slots and recipes anew for every record. Here
-- they are written out as constants, which takes longer to plan and half the time to run.

-- The table `tokens` in order. A binary search of it is several times as quick as its index.
CREATE OR REPLACE FUNCTION pgmatch._token_counts(OUT known bigint[], OUT counts integer[])
LANGUAGE sql STABLE SET work_mem = '64MB' SET enable_seqscan = on AS $$
    SELECT coalesce(array_agg(token), '{}'), array_agg(records) FROM (SELECT * FROM tokens ORDER BY token) t
$$;

-- What a key asks of its neighbours, as the last bytes of a packed probe. pgmatch/worker/scan.py unpacks them.
CREATE OR REPLACE FUNCTION pgmatch._packed_terms(weight float8, reach integer, min_shared integer, by_letters boolean)
RETURNS bytea
LANGUAGE sql IMMUTABLE
RETURN float8send(weight) || int4send((reach << 16) | (min_shared << 8) | by_letters::integer);

-- An expression for the sketch of the reading r.
CREATE OR REPLACE FUNCTION pgmatch._sketch_sql(p pgmatch._plan) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT concat(string_agg(format('pgmatch._slot(r.norm[%s], %s, %s, %L) | ', field, size, shift, folded), ''),
                  'pgmatch._sketch_tail($1, r.norm, r.id)')
    FROM pgmatch._slots(p)
$$;

-- A query for the keys of the reading r, each with its packed terms.
CREATE OR REPLACE FUNCTION pgmatch._reading_keys_sql(p pgmatch._plan, everyone boolean) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT concat(string_agg(format($$
        SELECT pgmatch._field_key(r.norm, r.block, %1$L, %2$L, %4$s, %5$s, %6$L, %7$L),
               (%8$L::bytea[])[r.half_of_slots + 1]
        WHERE pgmatch._makes_key(r.norm, r.fresh, %1$L, %2$L, %3$L)
        UNION ALL $$,
        anchor, second, partner,
        CASE WHEN partner IS NULL THEN 'NULL' ELSE format('pgmatch._read_from(r.norm[%s], %L)', partner, backwards) END,
        seed, by_sound, by_hash,
        ARRAY(SELECT pgmatch._packed_terms(weight, pgmatch._reach(p, NULL, everyone), least(need, half), anchor IS NULL)
              FROM generate_series(0, jsonb_array_length(p.slots) / 2) half)), ''),
        format($$
        SELECT key, pgmatch._packed_terms(weight, pgmatch._reach($1, seen, %L), 0, false)
        FROM pgmatch._token_keys($1, r.fresh, r.block, $3, $4) WHERE %L$$, everyone, p.width > 0))
    FROM pgmatch._recipes(p)
$sql$;

-- A query for (key, sketch, id, source, packed): each probe of the records $2 in their own source, and its bytes for the scan.
-- $1 is the plan, and $3 and $4 are `pgmatch._token_counts()`.
CREATE OR REPLACE FUNCTION pgmatch._probes_sql(p pgmatch._plan, everyone boolean) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$
        SELECT own_key AS key, r.sketch, r.id, r.source, int8send(own_key) || r.packed || k.terms AS packed
        FROM (SELECT *, pgmatch._half_of_slots(sketch) AS half_of_slots,
                     int8send(sketch) || int8send(id) || int8send(block) AS packed
              FROM (SELECT r.*, %s AS sketch FROM pgmatch._readings_among($2) r OFFSET 0) r OFFSET 0) r,
             LATERAL (%s OFFSET 0) k(key, terms), LATERAL (SELECT pgmatch._key_in(k.key, r.source)) o(own_key)$$,
        pgmatch._sketch_sql(p), pgmatch._reading_keys_sql(p, everyone))
$sql$;
