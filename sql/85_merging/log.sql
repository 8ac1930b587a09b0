-- The log of what each merge changed in users' tables. The changes are made by the caller, who then hands them in, so
-- nothing shows that they are true. The log therefore takes only changes that the caller could undo themselves, and
-- shows only those that they could read.

CREATE OR REPLACE FUNCTION pgmatch._merge_numbered(merge_id bigint) RETURNS pgmatch._merges
LANGUAGE plpgsql STABLE AS $$
DECLARE
    found_merge pgmatch._merges;
BEGIN
    SELECT * INTO found_merge FROM merges WHERE id = merge_id;
    IF NOT FOUND THEN
        PERFORM pgmatch._fail('no_data_found', format('there is no merge %s', coalesce(merge_id::text, 'NULL')),
            'The matcher''s view <name>_merges lists them.');
    END IF;
    RETURN found_merge;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._require_rights_to_undo(changes pgmatch._change[]) RETURNS void
LANGUAGE sql AS $$
    SELECT pgmatch._require_privileges(
        relation, CASE WHEN after IS NULL THEN '{DELETE, INSERT}' ELSE '{UPDATE}' END::text[], array_agg(DISTINCT name))
    FROM unnest(changes) LEFT JOIN jsonb_object_keys(before) name ON true GROUP BY relation, after IS NULL
$$;

CREATE OR REPLACE FUNCTION pgmatch._log_changes(name text, merge_id bigint, deed text, changes pgmatch._change[])
RETURNS void
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    matcher_id constant integer := (pgmatch._open(name, 'review')).id;
    made constant pgmatch._merges := pgmatch._merge_numbered(merge_id);
    origin constant regclass := (
        SELECT pgmatch._locate(s) FROM pgmatch._source s WHERE (matcher, number) = (matcher_id, made.source));
    row_ids constant regclass := pg_get_serial_sequence('merge_rows', 'id');
BEGIN
    IF (made.merged_by, made.merged_at) <> (pgmatch._caller()::text, now())
       OR EXISTS (SELECT FROM unnest(changes) WHERE (after IS NULL) <> (deed = 'delete')) THEN
        PERFORM pgmatch._fail('insufficient_privilege', 'only a merge adds to its log', 'Call pgmatch.merge.');
    END IF;
    PERFORM pgmatch._require_rights_to_undo(changes);
    -- Whoever undoes the merge runs the triggers of these tables, so the source's owner must have let them in.
    PERFORM pgmatch._fail('insufficient_privilege',
        format('%s has no foreign key to %s, and belongs to another role', relation, origin), 'Add the foreign key.')
    FROM (SELECT DISTINCT relation FROM unnest(changes)) changed
    WHERE pgmatch._table_owner(relation) <> pgmatch._table_owner(origin)
      AND relation NOT IN (SELECT r.relation FROM pgmatch._references_to(origin) r);

    -- A row that the log has already keeps its id there. Rows with no key can be exactly alike, and pair off in turn.
    WITH changed AS (
        SELECT *, row_number() OVER (PARTITION BY relation, key) AS turn
        FROM (SELECT DISTINCT relation, part, place, key_columns, key, new_key FROM unnest(changes)) c
    ), known AS (
        SELECT id, relation, key, row_number() OVER (PARTITION BY relation, key ORDER BY id) AS turn
        FROM merge_rows WHERE key IN (SELECT key FROM changed)
    ), numbered AS MATERIALIZED (
        SELECT changed.*, coalesce(known.id, nextval(row_ids)) AS id
        FROM changed LEFT JOIN known USING (relation, key, turn)
    ), stored AS (
        INSERT INTO merge_rows (id, relation, relation_name, key_columns, key)
        SELECT id, relation, relation::text, key_columns, new_key FROM numbered
        ON CONFLICT (id) DO UPDATE SET key = excluded.key
    )
    INSERT INTO merge_changes (merge, action, row_id, before, after)
    SELECT merge_id, deed, n.id, c.before, c.after FROM unnest(changes) c JOIN numbered n USING (relation, part, place);
END $$;

-- A merge's changes, each with its table as it is now. That is NULL if the table has been dropped.
CREATE OR REPLACE FUNCTION pgmatch._logged_changes(merge_id bigint)
RETURNS TABLE (id bigint, action text, relation_name text, change pgmatch._change)
LANGUAGE sql STABLE AS $$
    WITH logged AS (
        SELECT c.id, c.action, c.row_id, c.before, c.after, r.relation, r.relation_name, r.key_columns, r.key
        FROM merge_changes c JOIN merge_rows r ON r.id = c.row_id WHERE c.merge = merge_id
    ), located AS MATERIALIZED (
        SELECT relation, relation_name, (
            SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
            WHERE c.relkind IN ('r', 'p') AND (c.oid = relation OR (n.nspname, c.relname) = (part[1], part[2]))
            ORDER BY c.oid = relation DESC LIMIT 1) AS present
        FROM (SELECT DISTINCT relation, relation_name FROM logged) t, parse_ident(relation_name) part)
    SELECT id, action, coalesce(present::text, relation_name),
           (present, NULL, NULL, row_id, key_columns, key, NULL, before, after)::pgmatch._change
    FROM logged JOIN located USING (relation, relation_name)
$$;

CREATE OR REPLACE FUNCTION pgmatch.merge_log(name text, merge_id bigint)
RETURNS TABLE (action text, relation text, key jsonb, before jsonb, after jsonb)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
BEGIN
    PERFORM pgmatch._open(name, 'read');
    PERFORM pgmatch._merge_numbered(merge_id);
    PERFORM pgmatch._require_privileges(present, '{}')
    FROM (SELECT DISTINCT (change).relation FROM pgmatch._logged_changes(merge_id)) t(present)
    WHERE present IS NOT NULL;
    RETURN QUERY
    SELECT l.action, l.relation_name, CASE WHEN NOT pgmatch._is_hash((change).key) THEN (change).key END,
           (change).before, (change).after
    FROM pgmatch._logged_changes(merge_id) l WHERE (change).relation IS NOT NULL ORDER BY l.id;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._erase_log(merge_ids bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    row_ids bigint[];
BEGIN
    WITH erased AS (DELETE FROM merge_changes WHERE merge = ANY (merge_ids) RETURNING row_id)
    SELECT array_agg(row_id) INTO row_ids FROM erased;
    DELETE FROM merge_rows r WHERE id = ANY (row_ids) AND NOT EXISTS (SELECT FROM merge_changes WHERE row_id = r.id);
END $$;

-- Erases the log of the merges made before a time, and with it the values of the rows that they deleted.
CREATE OR REPLACE FUNCTION pgmatch.finalise_merges(name text, made_before timestamptz) RETURNS bigint
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    merge_ids bigint[];
BEGIN
    PERFORM pgmatch._open(name, 'admin');
    WITH final AS (UPDATE merges SET state = 'final' WHERE state = 'logged' AND merged_at < made_before RETURNING id)
    SELECT coalesce(array_agg(id), '{}') INTO merge_ids FROM final;
    PERFORM pgmatch._erase_log(merge_ids);
    RETURN cardinality(merge_ids);
END $$;

-- The last of the later merges that took up this one's rows, or changed again what it changed.
CREATE OR REPLACE FUNCTION pgmatch._merge_on_top_of(earlier pgmatch._merges) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT max(merge) FROM (
        SELECT merge FROM merged WHERE source = earlier.source
           AND key = ANY (earlier.survivor || ARRAY(SELECT key FROM merged WHERE merge = earlier.id))
        UNION ALL
        SELECT later.merge FROM merge_changes own JOIN merge_changes later USING (row_id)
        WHERE own.merge = earlier.id AND later.before ?| pgmatch._names_in(own.before)) overlapping
    WHERE merge > earlier.id
$$;

-- Locks a merge, and refuses one that the caller may not undo, or not yet.
CREATE OR REPLACE FUNCTION pgmatch._open_unmerge(name text, merge_id bigint) RETURNS pgmatch._merges
LANGUAGE plpgsql AS $$
DECLARE
    matcher_id constant integer := (pgmatch._open(name, 'review')).id;
    made pgmatch._merges;
    later bigint;
BEGIN
    PERFORM FROM merges WHERE id = merge_id FOR UPDATE;
    made := pgmatch._merge_numbered(merge_id);
    PERFORM pgmatch._source_to_merge(_open_unmerge.name, s.name)
    FROM pgmatch._source s WHERE (matcher, number) = (matcher_id, made.source);
    PERFORM pgmatch._require_rights_to_undo(ARRAY(
        SELECT change FROM pgmatch._logged_changes(merge_id) WHERE (change).relation IS NOT NULL));
    later := pgmatch._merge_on_top_of(made);
    IF made.state = 'undone' THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', format('merge %s is already undone', merge_id),
            'Nothing was changed.');
    ELSIF made.state = 'final' THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', format('merge %s is final', merge_id),
            'pgmatch.finalise_merges has erased its log.');
    ELSIF later IS NOT NULL THEN
        PERFORM pgmatch._fail('dependent_objects_still_exist',
            format('merge %s has since changed rows of merge %s', later, merge_id),
            format('Undo merge %s first.', later));
    END IF;
    RETURN made;
END $$;

-- The changes to undo. Those of a dropped table come without their values, which nobody has a right to any more.
CREATE OR REPLACE FUNCTION pgmatch._begin_unmerge(name text, merge_id bigint)
RETURNS TABLE (action text, relation_name text, change pgmatch._change)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
BEGIN
    PERFORM pgmatch._open_unmerge(name, merge_id);
    RETURN QUERY
    SELECT l.action, l.relation_name, CASE WHEN (l.change).relation IS NOT NULL THEN l.change END
    FROM pgmatch._logged_changes(merge_id) l;
END $$;

-- `undone` are the changes that the caller has made. Other merges must find those rows under their new keys.
CREATE OR REPLACE FUNCTION pgmatch._end_unmerge(name text, merge_id bigint, undone pgmatch._change[]) RETURNS void
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    made constant pgmatch._merges := pgmatch._open_unmerge(name, merge_id);
    keys text[];
BEGIN
    UPDATE merge_rows r SET key = u.new_key FROM unnest(undone) u
    WHERE r.id = u.row_id AND r.key <> u.new_key AND r.id IN (SELECT row_id FROM merge_changes WHERE merge = merge_id);
    PERFORM pgmatch._erase_log(ARRAY[merge_id]);
    -- The losers that come back are known to be the same rows, even if other unmerges take their golden values away.
    UPDATE departed SET marks = '{}'
    WHERE record IN (SELECT record FROM merged WHERE merge = merge_id AND NOT inherited);
    WITH freed AS (DELETE FROM merged WHERE merge = merge_id RETURNING key) SELECT array_agg(key) INTO keys FROM freed;
    PERFORM pgmatch._mark_latest(made.source, keys);
    PERFORM pgmatch._withdraw_decisions(made);
    UPDATE merges SET state = 'undone' WHERE id = merge_id;
END $$;
