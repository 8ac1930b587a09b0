-- Absorbing a batch of queued changes. The worker calls these in one transaction, with the matcher to itself.

-- Takes a last look at the records that these entries are about to replace.
CREATE OR REPLACE FUNCTION pgmatch._look_back(in_use pgmatch._build, entries bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    UPDATE queue q SET entity = m.entity FROM members m
    WHERE q.id = ANY (entries) AND (m.source, m.key) = (q.source, q.key) AND m.size > 1;
    PERFORM pgmatch._part_with_strangers(in_use, entries);
END $$;

-- Brings the copy of the rows up to date with these entries. Gives the records that are out of date, and the rows to
-- make records of. A row whose values are as they were is among both only if a decision or a flag is about it.
-- `first_changes` counts the rows that are new, or changed for the first time since the build began.
CREATE OR REPLACE FUNCTION pgmatch._copy_changes(
    in_use pgmatch._build, entries bigint[], OUT stale bigint[], OUT fresh bigint[], OUT first_changes bigint
)
LANGUAGE plpgsql AS $$
DECLARE
    changes record;
BEGIN
    WITH outcome AS MATERIALIZED (
        SELECT o.*, m.record, q.written AS by_a_write, CASE
                   WHEN q.gone OR q.id IS NULL AND m.record IS NULL THEN 'gone'
                   WHEN q.id IS NOT NULL AND pgmatch._digest(q.raw, q.block)
                       IS DISTINCT FROM (SELECT digest FROM records WHERE id = m.record) THEN 'written'
                   WHEN EXISTS (SELECT FROM queue d WHERE (d.key, d.source) = (o.key, o.source) AND NOT d.written OFFSET 0)
                     OR EXISTS (SELECT FROM flags f
                         WHERE (f.source, f.key, f.state) = (o.source, o.key, 'suspected') OFFSET 0)
                       THEN 'judged' END AS fate
        FROM pgmatch._outcomes(entries) o
        LEFT JOIN LATERAL (SELECT * FROM queue WHERE id = o.last_id OFFSET 0) q ON true
        LEFT JOIN LATERAL (SELECT record FROM members WHERE (key, source) = (o.key, o.source) OFFSET 0) m ON true)
    SELECT array_agg(record) FILTER (WHERE fate IS NOT NULL AND record IS NOT NULL) AS stale,
           array_agg(record) FILTER (WHERE fate IN ('gone', 'written')) AS replaced,
           array_agg(record) FILTER (WHERE fate = 'judged') AS judged,
           array_agg(coalesce(record, first_id)) FILTER (WHERE fate = 'written') AS written,
           array_agg(last_id) FILTER (WHERE fate = 'written') AS written_by,
           array_agg(source) FILTER (WHERE fate = 'gone') AS gone_sources,
           array_agg(key) FILTER (WHERE fate = 'gone') AS gone_keys,
           array_agg(first_id) FILTER (WHERE fate = 'gone') AS gone_ids,
           array_agg(first_id) FILTER (WHERE fate = 'written' AND record IS NULL AND by_a_write) AS added
    INTO changes FROM outcome;
    PERFORM pgmatch._depart(in_use.matcher, in_use.number, changes.gone_sources, changes.gone_keys, changes.gone_ids);
    first_changes := (SELECT count(*) FROM rows WHERE id = ANY (changes.written) AND NOT is_new);
    DELETE FROM rows WHERE id = ANY (changes.replaced);
    INSERT INTO rows (id, block, source, key, raw, is_new)
    SELECT w.id, q.block, q.source, q.key, q.raw, true FROM unnest(changes.written, changes.written_by) w(id, entry),
    LATERAL (SELECT * FROM queue WHERE id = w.entry OFFSET 0) q;
    stale := coalesce(changes.stale, '{}');
    fresh := pgmatch._welcome_back(in_use, coalesce(changes.written, '{}')) || changes.judged;
    -- A row that came back has its old id by now.
    first_changes := first_changes + (SELECT count(*) FROM rows WHERE id = ANY (changes.added));
END $$;

-- Removes the stale records from the build and its index, and makes records of the fresh rows. Both hold whole listings
-- of aliases. Returns other records whose trusted identifiers may now force more.
CREATE OR REPLACE FUNCTION pgmatch._replace_records(build pgmatch._build, stale bigint[], fresh bigint[])
RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    embedded jsonb;
    sharers bigint[] := '{}';
BEGIN
    IF stale <> '{}' THEN
        embedded := CASE WHEN build.vectors = 'semantic' THEN pgmatch._vectors_with_values(stale) END;
        IF build.forcing <> '{}' THEN
            sharers := pgmatch._unindex_identities(stale);
        END IF;
        PERFORM pgmatch._unindex_records(stale);
        DELETE FROM records WHERE id = ANY (stale);
    END IF;
    INSERT INTO records (id, digest, block, source, key, norm)
    SELECT id, pgmatch._digest(raw, block), block, source, key, pgmatch._normalise_record(build, source, raw)
    FROM rows WHERE id = ANY (fresh);
    PERFORM pgmatch._gather_aliases(build, stale || fresh) WHERE pgmatch._has_aliases(build.matcher);
    PERFORM pgmatch._index_records(fresh);
    PERFORM pgmatch._index_identities(build, fresh);
    PERFORM pgmatch._restore_vectors(embedded) WHERE embedded IS NOT NULL;
    RETURN sharers;
END $$;

-- Makes a member of each of these records that is none, in the entity that it starts from.
CREATE OR REPLACE FUNCTION pgmatch._add_members(ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH back AS (DELETE FROM departed WHERE record = ANY (ids) RETURNING record, entity)
    INSERT INTO members (record, entity, size, source, root, key)
    SELECT id, pgmatch._first_entity(id, back.entity), 1, source, true, key FROM records LEFT JOIN back ON record = id
    WHERE id = ANY (ids)
    ON CONFLICT DO NOTHING;
END $$;

-- Replaces the records of these entries by their rows as they are now.
-- Returns the new records, and each other record that lost an edge, beside the record that it lost. One whose trusted
-- identifier may now force more has lost 0.
CREATE OR REPLACE FUNCTION pgmatch._work_absorb(
    matcher_id integer, entries bigint[], OUT changed bigint[], OUT neighbours bigint[], OUT lost bigint[]
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off SET lock_timeout = '2s' AS $$
DECLARE
    in_use pgmatch._build := pgmatch._build_in_use(matcher_id);
    old bigint[];
    first_changes bigint;
    fellows bigint[];
    sharers bigint[];
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, in_use.number);
    PERFORM pgmatch._note_absorbed(matcher_id, entries);
    PERFORM pgmatch._complete_entries(in_use, entries);
    PERFORM pgmatch._look_back(in_use, entries);
    SELECT * INTO old, changed, first_changes FROM pgmatch._copy_changes(in_use, entries);
    IF pgmatch._has_aliases(matcher_id) THEN
        fellows := pgmatch._fellow_aliases(in_use, old || changed);
        old := old || fellows;
        changed := changed || fellows;
    END IF;
    WITH cut AS (DELETE FROM edges WHERE left_record = ANY (old) OR right_record = ANY (old) RETURNING *)
    SELECT array_agg(own), array_agg(other) INTO neighbours, lost
    FROM cut, LATERAL (VALUES (left_record, right_record), (right_record, left_record)) ends(own, other)
    WHERE own NOT IN (SELECT unnest(old));
    sharers := pgmatch._replace_records(in_use, old, changed);
    neighbours := neighbours || sharers;
    lost := lost || array_fill(0::bigint, ARRAY[cardinality(sharers)]);
    DELETE FROM golden WHERE record = ANY (old);
    PERFORM pgmatch._add_members(changed);
    PERFORM pgmatch._count_changes(in_use, first_changes);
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
    PERFORM pgmatch._note_relinked(matcher_id, scope);
    PERFORM pgmatch._dequeue(matcher_id, entries, scope);
    PERFORM pgmatch._refresh_golden(matcher_id, build, scope);
END $$;
