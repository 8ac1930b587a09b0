-- Rows that leave and come back, as in a nightly reload or an undone soft delete. A row's key and values leave at once.
-- Its ids and decisions wait under a hash of the key, for a row that resembles it: they must not pass to a stranger.

CREATE OR REPLACE FUNCTION pgmatch._key_code(source smallint, key text) RETURNS uuid
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT md5(source::text || ' ' || key)::uuid $$;

CREATE OR REPLACE FUNCTION pgmatch._checksum(digest bigint) RETURNS smallint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT (digest >> 48)::smallint $$;

-- Four bits of the hash of a value's start, and four of the whole value's: too few to tell what the value was.
CREATE OR REPLACE FUNCTION pgmatch._mark(value text) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ((hashtextextended(left(value, 3), 0) & 0xF0) | (hashtextextended(value, 0) & 0x0F))::integer
$$;

-- A field with only a few possible values gets no mark, which would give it away.
CREATE OR REPLACE FUNCTION pgmatch._marks(build pgmatch._build, norm text[]) RETURNS TABLE (marks jsonb)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT jsonb_object_agg(field, pgmatch._mark(value)) FROM unnest(build.fields, build.kinds, norm) f(field, kind, value)
    WHERE value IS NOT NULL AND kind <> ALL (@kinds:few_values@ || @kinds:no_keys@)
$$;

-- Whether these values may be those that the marks were taken from: no field that both have says otherwise, or the
-- quick score's weights favour it.
CREATE OR REPLACE FUNCTION pgmatch._resembles(build pgmatch._build, marks jsonb, norm text[]) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    equal constant integer := 1;
    one_starts_the_other constant integer := 6;
    different constant integer := 10;
BEGIN
    RETURN (
        SELECT coalesce(bool_and(level = equal) OR build.weights[1] + sum(build.weights[1 + 10 * (i - 1) + level]) >= 0, true)
        FROM generate_subscripts(build.fields, 1) i,
             LATERAL (SELECT (marks -> build.fields[i])::integer # pgmatch._mark(norm[i])) m(differing_bits),
             LATERAL (SELECT CASE WHEN differing_bits = 0 THEN equal WHEN differing_bits < 0x10 THEN one_starts_the_other
                                  ELSE different END) l(level)
        WHERE differing_bits IS NOT NULL);
END $$;

-- Puts the decisions about these rows on the shelf, each under the record that it waits for, and drops their flags.
CREATE OR REPLACE FUNCTION pgmatch._shelve(sources smallint[], keys text[], ids bigint[]) RETURNS void
LANGUAGE plpgsql STRICT SET plan_cache_mode = force_custom_plan SET enable_seqscan = on AS $$
BEGIN
    WITH taken AS (DELETE FROM decisions d USING unnest(sources, keys) g(source, key)
                   WHERE (left_source, left_key) = (g.source, g.key) RETURNING d.*)
    INSERT INTO shelved SELECT * FROM taken;
    WITH taken AS (DELETE FROM decisions d USING unnest(sources, keys) g(source, key)
                   WHERE (right_source, right_key) = (g.source, g.key) RETURNING d.*)
    INSERT INTO shelved SELECT * FROM taken;
    UPDATE shelved SET left_key = NULL, left_record = g.id FROM unnest(sources, keys, ids) g(source, key, id)
    WHERE (left_source, left_key) = (g.source, g.key);
    UPDATE shelved SET right_key = NULL, right_record = g.id FROM unnest(sources, keys, ids) g(source, key, id)
    WHERE (right_source, right_key) = (g.source, g.key);
    DELETE FROM flags f USING unnest(sources, keys) g(source, key) WHERE (f.source, f.key) = (g.source, g.key);
    DELETE FROM flags USING unnest(sources, keys) g(source, key) WHERE (other_source, other_key) = (g.source, g.key);
END $$;

-- These rows have left. `first_ids` are the ids of those that no worker had seen. The build still has the others' records.
CREATE OR REPLACE FUNCTION pgmatch._depart(
    matcher_id integer, build_number integer, sources smallint[], keys text[], first_ids bigint[]
) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    known pgmatch._build := pgmatch._build_numbered(matcher_id, build_number);
    ids bigint[];
BEGIN
    PERFORM pgmatch._enter(matcher_id, build_number);
    WITH leaving AS MATERIALIZED (
        SELECT g.at, coalesce(m.record, g.first_id) AS record, coalesce(m.entity, g.first_id) AS entity,
               pgmatch._key_code(g.source, g.key) AS code, coalesce(q.digest, r.digest) AS digest,
               CASE WHEN q.raw IS NULL THEN r.norm ELSE pgmatch._normalise_record(known, g.source, q.raw) END AS norm
        FROM unnest(sources, keys, first_ids) WITH ORDINALITY g(source, key, first_id, at)
        LEFT JOIN members m USING (source, key) LEFT JOIN records r ON r.id = m.record
        LEFT JOIN LATERAL (SELECT * FROM queue e WHERE (e.key, e.source, e.layout) = (g.key, g.source, known.layout)
                           AND e.raw IS NOT NULL ORDER BY e.id DESC LIMIT 1) q ON true
    ), noted AS (
        INSERT INTO departed (record, entity, code, checksum, marks)
        SELECT record, entity, code, pgmatch._checksum(digest), marks FROM leaving, pgmatch._marks(known, norm)
        ON CONFLICT DO NOTHING
    )
    SELECT array_agg(record ORDER BY at) INTO ids FROM leaving;
    PERFORM pgmatch._bequeath_decisions(sources, keys);
    DELETE FROM members m USING unnest(sources, keys) g(source, key) WHERE (m.source, m.key) = (g.source, g.key);
    PERFORM pgmatch._shelve(sources, keys, ids);
END $$;

-- Shelves the decisions of each key that these entries give to a stranger: a row that was not written over the one
-- before it, as an UPDATE is, and does not resemble it.
CREATE OR REPLACE FUNCTION pgmatch._part_with_strangers(known pgmatch._build, entries bigint[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._enter(known.matcher, known.number);
    IF NOT EXISTS (SELECT FROM decisions) THEN
        RETURN;
    END IF;
    PERFORM pgmatch._shelve(array_agg(source), array_agg(key), array_agg(pgmatch._note_absentee(known, source, key, before)))
    FROM (
        SELECT DISTINCT ON (source, key) source, key, before FROM (
            SELECT q.source, q.key, q.id, n.norm, coalesce(lag(n.norm) OVER w, stored.norm) AS before,
                   q.replaces IS NOT NULL OR q.digest = stored.digest
                       OR q.compared AND q.digest = ANY (array_agg(q.replaces) OVER (PARTITION BY q.source, q.key)) AS follows
            FROM queue q
            CROSS JOIN LATERAL (SELECT pgmatch._normalise_record(known, q.source, q.raw)) n(norm)
            LEFT JOIN members m USING (source, key) LEFT JOIN records stored ON stored.id = m.record
            WHERE q.id IN (SELECT unnest(entries)) AND q.raw IS NOT NULL AND q.layout = known.layout AND (
                EXISTS (SELECT FROM decisions WHERE (left_source, left_key) = (q.source, q.key))
                OR EXISTS (SELECT FROM decisions WHERE (right_source, right_key) = (q.source, q.key)))
            WINDOW w AS (PARTITION BY q.source, q.key ORDER BY q.id)) versions
        WHERE follows IS NOT TRUE AND norm <> before AND pgmatch._quick_score(known, norm, before) < 0.5
        ORDER BY source, key, id) strangers;
END $$;

-- Notes a row whose key, and with that its ids, a stranger has taken. Returns the record that its decisions wait for.
CREATE OR REPLACE FUNCTION pgmatch._note_absentee(known pgmatch._build, source smallint, key text, norm text[])
RETURNS bigint
LANGUAGE sql AS $$
    INSERT INTO departed (record, entity, code, marks)
    SELECT id, id, pgmatch._key_code(source, key), marks FROM nextval(pgmatch._id_sequence()) id, pgmatch._marks(known, norm)
    RETURNING record
$$;

-- Gives those of these rows (NULL: all) that were here before their decisions back, and their ids if they have no others.
-- Returns `ids` as they are then. A note stays until its row is a member again, since a run can be replaced before that.
CREATE OR REPLACE FUNCTION pgmatch._welcome_back(known pgmatch._build, ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
DECLARE
    back record;
BEGIN
    IF NOT EXISTS (SELECT FROM departed) THEN
        RETURN ids;
    END IF;
    SELECT array_agg(r.id) AS ids, array_agg(d.record) AS records, array_agg(r.key) AS keys INTO back
    FROM rows r JOIN departed d ON d.code = pgmatch._key_code(r.source, r.key)
    WHERE (ids IS NULL OR r.id = ANY (ids)) AND CASE
        WHEN d.checksum = pgmatch._checksum(pgmatch._digest(r.raw, r.block)) THEN true
        ELSE pgmatch._resembles(known, d.marks, pgmatch._normalise_record(known, r.source, r.raw)) END;
    IF back.ids IS NULL THEN
        RETURN ids;
    END IF;
    PERFORM pgmatch._unshelve(back.records, back.keys);
    WITH renumbered AS (
        UPDATE rows r SET id = b.record
        FROM (SELECT id, min(record) AS record FROM unnest(back.ids, back.records) b(id, record) GROUP BY id) b
        WHERE r.id = b.id AND NOT EXISTS (SELECT FROM members m WHERE m.record = b.id) RETURNING b.*)
    SELECT array_agg(coalesce(record, id)) INTO ids FROM unnest(ids) given(id) LEFT JOIN renumbered USING (id);
    RETURN ids;
END $$;

-- A decision holds again once both its rows are here, unless the pair was decided anew. One that would contradict
-- what was decided meanwhile comes back without binding.
CREATE OR REPLACE FUNCTION pgmatch._unshelve(ids bigint[], keys text[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET enable_seqscan = on AS $$
DECLARE
    d pgmatch._shelved;
BEGIN
    UPDATE shelved SET left_key = b.key, left_record = NULL FROM unnest(ids, keys) b(id, key) WHERE left_record = b.id;
    UPDATE shelved SET right_key = b.key, right_record = NULL FROM unnest(ids, keys) b(id, key) WHERE right_record = b.id;
    FOR d IN
        WITH whole AS (DELETE FROM shelved WHERE left_key IS NOT NULL AND right_key IS NOT NULL RETURNING *)
        SELECT * FROM whole w WHERE NOT EXISTS (
            SELECT FROM decisions n
            WHERE (n.left_source, n.left_key, n.right_source, n.right_key)
                = (w.left_source, w.left_key, w.right_source, w.right_key))
        ORDER BY same, decided_at DESC
    LOOP
        INSERT INTO decisions
        VALUES (d.left_source, d.left_key, d.right_source, d.right_key, d.same, d.origin, d.binding, d.decided_by,
            d.decided_at)
        ON CONFLICT DO NOTHING;
        IF d.origin = 'decision'
            AND EXISTS (SELECT FROM pgmatch._decided_within(d.left_source, d.left_key) WHERE NOT same) THEN
            UPDATE decisions SET binding = false
            WHERE (left_source, left_key, right_source, right_key) = (d.left_source, d.left_key, d.right_source, d.right_key);
        END IF;
    END LOOP;
END $$;

-- The entity that a record without a member starts from: the one that it had when it left, or else its own.
CREATE OR REPLACE FUNCTION pgmatch._first_entity(record bigint, former bigint) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN former IS NULL THEN record ELSE pgmatch._successor(former) END
$$;
