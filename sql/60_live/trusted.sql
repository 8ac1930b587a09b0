-- Trusted identifiers: fields whose equal values force a match, or whose different values forbid one.

-- The positions of the fields with this effect, `force` or `forbid`.
CREATE OR REPLACE FUNCTION pgmatch._trusted_to(matcher_row pgmatch._matcher, effect text) RETURNS integer[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(SELECT at::integer FROM unnest(matcher_row.fields) WITH ORDINALITY f(name, at)
                 WHERE matcher_row.options -> 'trusted' ->> name IN (effect, 'both') ORDER BY at)
$$;

-- False if the pair is forbidden, else true if it is forced, else NULL. A missing value says nothing.
CREATE OR REPLACE FUNCTION pgmatch._ruling(build pgmatch._build, a text[], b text[]) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN EXISTS (SELECT FROM unnest(build.forbidding) f WHERE NOT pgmatch._share_a_value(a[f], b[f])) THEN false
        WHEN EXISTS (SELECT FROM unnest(build.forcing) f WHERE pgmatch._share_a_value(a[f], b[f])) THEN true END
$$;

-- Whether a record may not join this row's entity, because of any row in it.
CREATE OR REPLACE FUNCTION pgmatch._entity_forbids(build pgmatch._build, probe text[], of_source smallint, of_key text)
RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM members own JOIN members m ON m.entity = own.entity AND m.record <> own.record
        JOIN records r ON r.id = m.record
        WHERE (own.source, own.key) = (of_source, of_key) AND NOT pgmatch._ruling(build, probe, r.norm));
END $$;

-- NULL for a missing value.
CREATE OR REPLACE FUNCTION pgmatch._code(field integer, value text, block bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT hashtextextended(value, block # field) $$;

CREATE OR REPLACE FUNCTION pgmatch._codes(fields integer[], norm text[], block bigint) RETURNS SETOF bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT DISTINCT pgmatch._code(f, value, block)
    FROM unnest(fields) f, unnest(pgmatch._values(norm[f])) value WHERE value <> ''
$$;

CREATE OR REPLACE FUNCTION pgmatch._index_identities(build pgmatch._build, ids bigint[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF build.forcing <> '{}' THEN
        INSERT INTO identities (code, record)
        SELECT code, r.id FROM records r, pgmatch._codes(build.forcing, r.norm, r.block) code WHERE r.id = ANY (ids);
    END IF;
END $$;

-- Returns a record for each value that others still have: without these, it may force more than it did.
CREATE OR REPLACE FUNCTION pgmatch._unindex_identities(ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    codes bigint[];
BEGIN
    WITH gone AS (DELETE FROM identities WHERE record = ANY (ids) RETURNING code)
    SELECT array_agg(DISTINCT code) INTO codes FROM gone;
    RETURN ARRAY(SELECT min(record) FROM identities WHERE code = ANY (codes) GROUP BY code);
END $$;

-- The first records that a value of this one forces it to match.
CREATE OR REPLACE FUNCTION pgmatch._sharers(
    build pgmatch._build, probe text[], probe_block bigint, targets smallint[], k integer
) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT s.record FROM pgmatch._codes(build.forcing, probe, probe_block) wanted, LATERAL (
            SELECT i.record FROM identities i JOIN records r ON r.id = i.record
            WHERE i.code = wanted AND r.source = ANY (targets) ORDER BY i.record LIMIT k) s);
END $$;

-- A code for each of these fields of each of these ascending ids, and 0 for a missing value. It is 0 for several
-- values too, whose rule is applied to each candidate pair.
CREATE OR REPLACE FUNCTION pgmatch._work_codes(matcher_id integer, build integer, ids bigint[], fields bigint[])
RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN ARRAY(SELECT CASE WHEN NOT pgmatch._has_several(r.norm[f.field])
                             THEN pgmatch._code(f.field::integer, r.norm[f.field], r.block) ELSE 0 END
                 FROM records r, unnest(fields) WITH ORDINALITY f(field, at) WHERE r.id = ANY (ids) ORDER BY r.id, f.at);
END $$;
