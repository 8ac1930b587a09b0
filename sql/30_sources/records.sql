-- Normalising rows into records.

-- The parts of an address that take further values from other fields.
CREATE OR REPLACE FUNCTION pgmatch._pooled_address_parts(build pgmatch._build) RETURNS integer[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN ARRAY(SELECT i FROM unnest(build.pools[:][2:2]) i
                 WHERE build.kinds[i] = ANY (@kinds:address_part@) OR build.roles -> build.fields[i] ? 'town');
END $$;

-- Normalises one record. Bulk steps use _store_records, which has the planner resolve each kind once.
-- Its search_path is fixed so that all matchers share its plans.
CREATE OR REPLACE FUNCTION pgmatch._normalise_record(build pgmatch._build, source smallint, raw text[]) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    norm text[];
    value text;
BEGIN
    FOR i IN 1 .. cardinality(build.kinds) LOOP
        value := left(raw[i], pgmatch._limit('value_length'));
        norm[i] := pgmatch._stored_form(build.kinds[i], build.styles -> source::text ->> (i - 1), value);
    END LOOP;
    IF build.pools IS NULL THEN
        RETURN norm;
    END IF;
    RETURN pgmatch._pool(build.pools, build.kinds, pgmatch._pooled_address_parts(build), norm);
END $$;

-- Normalises one source's rows in a range of ids, into `records`.
CREATE OR REPLACE FUNCTION pgmatch._store_records(build pgmatch._build, source smallint, first_id bigint, last_id bigint)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (
        SELECT format(
            'INSERT INTO records (id, digest, block, source, key, norm)
             SELECT id, digest, block, $1, key, %s
             FROM (SELECT id, pgmatch._digest(raw, block) AS digest, block, key, %s
                   FROM rows WHERE source = $1 AND id BETWEEN $2 AND $3 OFFSET 0) s',
            format(CASE WHEN build.pools IS NULL THEN 'ARRAY[%s]' ELSE 'pgmatch._pool($4, $5, $6, ARRAY[%s])' END,
                   string_agg(format('pgmatch._stored_form(%L, %L, v%s)',
                                     build.kinds[i], build.styles -> source::text ->> (i - 1), i), ', ' ORDER BY i)),
            string_agg(format('left(raw[%1$s], %2$s) AS v%1$s', i, pgmatch._limit('value_length')), ', '))
        FROM generate_subscripts(build.kinds, 1) i)
    USING source, first_id, last_id, build.pools, build.kinds, pgmatch._pooled_address_parts(build);
END $$;
