-- Absorbing a batch of queued changes. The worker calls these in one transaction, with the matcher to itself.

-- Entries that failed before go in ever smaller batches, until the row at fault is alone and can be parked.
CREATE OR REPLACE FUNCTION pgmatch._work_claim_batch(matcher_id integer, size integer) RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
DECLARE
    owner pgmatch._matcher := pgmatch._take(matcher_id);
    tried smallint;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    IF owner.model IS NULL OR pgmatch._halted(owner) IS NOT NULL
       OR EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_id) THEN
        RETURN '{}';
    END IF;
    SELECT attempts INTO tried FROM queue WHERE attempts < pgmatch._limit('attempts') ORDER BY id LIMIT 1;
    RETURN ARRAY(SELECT id FROM queue WHERE attempts = tried ORDER BY id LIMIT greatest(size >> 3 * tried, 1)
                 FOR UPDATE SKIP LOCKED);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_fail_batch(matcher_id integer, entries bigint[], cause text) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    UPDATE queue SET attempts = attempts + 1, error = cause WHERE id = ANY (entries);
END $$;

-- Removes what is known of rows that no longer exist, apart from their records.
CREATE OR REPLACE FUNCTION pgmatch._forget(sources smallint[], keys text[]) RETURNS void
LANGUAGE plpgsql STRICT AS $$
BEGIN
    DELETE FROM members m USING unnest(sources, keys) g(source, key) WHERE (m.source, m.key) = (g.source, g.key);
    PERFORM pgmatch._forget_verdicts(sources, keys);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._forget_verdicts(sources smallint[], keys text[]) RETURNS void
LANGUAGE plpgsql STRICT AS $$
BEGIN
    DELETE FROM decisions USING unnest(sources, keys) g(source, key) WHERE (left_source, left_key) = (g.source, g.key);
    DELETE FROM decisions USING unnest(sources, keys) g(source, key) WHERE (right_source, right_key) = (g.source, g.key);
    DELETE FROM flags f USING unnest(sources, keys) g(source, key) WHERE (f.source, f.key) = (g.source, g.key);
    DELETE FROM flags USING unnest(sources, keys) g(source, key) WHERE (other_source, other_key) = (g.source, g.key);
END $$;

-- Takes a last look at the records that these entries are about to replace. A key that was deleted and used again
-- keeps its decisions only if the new row resembles the old, as after a reload: they must not bind a stranger.
CREATE OR REPLACE FUNCTION pgmatch._look_back(build pgmatch._build, entries bigint[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._enter(build.matcher, build.number);
    UPDATE queue q SET entity = m.entity FROM members m
    WHERE q.id = ANY (entries) AND (m.source, m.key) = (q.source, q.key) AND m.size > 1;
    IF EXISTS (SELECT FROM decisions) THEN
        PERFORM pgmatch._forget_verdicts(array_agg(s.number), array_agg(r.key))
        FROM (SELECT source, array_agg(DISTINCT key) AS keys FROM queue q
              WHERE id = ANY (entries) AND (gone OR compared) AND (
                  EXISTS (SELECT FROM decisions WHERE (left_source, left_key) = (q.source, q.key))
                  OR EXISTS (SELECT FROM decisions WHERE (right_source, right_key) = (q.source, q.key)))
              GROUP BY source) decided
        JOIN pgmatch._source s ON (s.matcher, s.number) = (build.matcher, decided.source)
        CROSS JOIN pgmatch._rows(s, build.fields, decided.keys) r
        CROSS JOIN LATERAL (SELECT old.* FROM members m JOIN records old ON old.id = m.record
                            WHERE (m.source, m.key) = (s.number, r.key) OFFSET 0) old
        WHERE old.digest <> pgmatch._digest(r.raw, r.block)
          AND pgmatch._quick_score(build, pgmatch._normalise_record(build, s.number, r.raw), old.norm) < 0.5;
    END IF;
END $$;

-- Replaces the records of these entries by the rows as they are now, so the order of entries does not matter.
-- Returns the new records, and the other records that lost an edge: both need candidates again.
CREATE OR REPLACE FUNCTION pgmatch._work_absorb(
    matcher_id integer, entries bigint[], OUT changed bigint[], OUT neighbours bigint[]
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off SET lock_timeout = '2s' AS $$
DECLARE
    build pgmatch._build := (SELECT b FROM pgmatch._build b JOIN pgmatch._matcher m
                             ON (m.id, m.build) = (b.matcher, b.number) WHERE m.id = matcher_id);
    origin pgmatch._source;
    old bigint[];
    ids bigint[];
    keys text[];
    fresh bigint[];
    embedded jsonb;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build.number);
    PERFORM pgmatch._look_back(build, entries);
    changed := '{}';
    old := ARRAY(SELECT DISTINCT m.record FROM queue q JOIN members m USING (source, key) WHERE q.id = ANY (entries));
    WITH cut AS (DELETE FROM edges WHERE left_record = ANY (old) OR right_record = ANY (old) RETURNING *)
    SELECT ARRAY(SELECT left_record FROM cut UNION SELECT right_record FROM cut EXCEPT SELECT unnest(old))
    INTO neighbours;
    IF old <> '{}' THEN
        embedded := CASE WHEN build.vectors = 'semantic' THEN pgmatch._vectors_with_values(old) END;
        IF build.forcing <> '{}' THEN
            neighbours := neighbours || pgmatch._unindex_identities(old);
        END IF;
        PERFORM pgmatch._unindex_records(old);
        DELETE FROM records WHERE id = ANY (old);
        DELETE FROM golden WHERE record = ANY (old);
    END IF;
    FOR origin IN SELECT * FROM pgmatch._source WHERE matcher = matcher_id LOOP
        SELECT array_agg(coalesce(m.record, q.id)), array_agg(key) INTO ids, keys
        FROM (SELECT source, key, min(id) AS id FROM queue WHERE id = ANY (entries) AND source = origin.number
              GROUP BY source, key) q
        LEFT JOIN members m USING (source, key);
        CONTINUE WHEN keys IS NULL;
        WITH stored AS (
            INSERT INTO records (id, digest, block, source, key, norm)
            SELECT k.id, pgmatch._digest(r.raw, r.block), r.block, origin.number, r.key,
                   pgmatch._normalise_record(build, origin.number, r.raw)
            FROM pgmatch._rows(origin, build.fields, keys) r JOIN unnest(ids, keys) k(id, key) ON k.key = r.asked
            WHERE r.key = r.asked RETURNING id, source, key
        ), joined AS (
            INSERT INTO members (record, entity, size, source, root, key)
            SELECT id, id, 1, source, true, key FROM stored ON CONFLICT DO NOTHING
        )
        SELECT ARRAY(SELECT id FROM stored) INTO fresh;
        changed := changed || fresh;
        PERFORM pgmatch._forget(array_agg(origin.number), array_agg(k.key))
        FROM unnest(ids, keys) k(id, key) WHERE k.id <> ALL (fresh);
    END LOOP;
    PERFORM pgmatch._index_records(changed);
    PERFORM pgmatch._index_identities(build, changed);
    PERFORM pgmatch._restore_vectors(embedded) WHERE embedded IS NOT NULL;
    UPDATE pgmatch._build SET changes = changes + (SELECT count(*) FROM queue WHERE id = ANY (entries) AND written)
    WHERE (matcher, number) = (matcher_id, build.number);
END $$;

-- The records that must be linked again with these: their whole entities, and those within two strong edges,
-- decisions or trusted identifiers of them, which may now join them or take over a part.
CREATE OR REPLACE FUNCTION pgmatch._work_scope(matcher_id integer, build integer, ids bigint[], threshold float8)
RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
DECLARE
    scope bigint[] := '{}';
    added bigint[];
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    FOR hop IN 0 .. 2 LOOP
        added := ARRAY(SELECT record FROM members
                       WHERE entity = ANY (ARRAY(SELECT DISTINCT entity FROM members WHERE record = ANY (ids))));
        scope := scope || added;
        EXIT WHEN hop = 2;
        ids := ARRAY(
            SELECT right_record FROM edges WHERE left_record = ANY (added) AND score >= threshold
            UNION SELECT left_record FROM edges WHERE right_record = ANY (added) AND score >= threshold
            UNION SELECT b.record FROM members a
                JOIN decisions d ON (d.left_source, d.left_key) = (a.source, a.key) AND d.same AND d.binding
                JOIN members b ON (d.right_source, d.right_key) = (b.source, b.key) WHERE a.record = ANY (added)
            UNION SELECT b.record FROM members a
                JOIN decisions d ON (d.right_source, d.right_key) = (a.source, a.key) AND d.same AND d.binding
                JOIN members b ON (d.left_source, d.left_key) = (b.source, b.key) WHERE a.record = ANY (added)
            UNION SELECT b.record FROM identities b
                WHERE b.code = ANY (ARRAY(SELECT DISTINCT a.code FROM identities a WHERE a.record = ANY (added)))
            EXCEPT SELECT unnest(scope));
        EXIT WHEN ids = '{}';
    END LOOP;
    RETURN scope;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_finish_batch(matcher_id integer, build integer, entries bigint[], scope bigint[])
RETURNS void
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    PERFORM pgmatch._dequeue(matcher_id, entries, scope);
    PERFORM pgmatch._refresh_golden(matcher_id, build, scope);
END $$;
