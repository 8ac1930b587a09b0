-- Live changes during a rebuild. Batches go on with the build in use, and note what they touch. The step `publish`
-- stops them, copies their rows into the new build, and matches again whatever they touched, as a batch would.

-- A checksum of all that a build and its model rest on, apart from the rows.
CREATE OR REPLACE FUNCTION pgmatch._settings_checksum(matcher_id integer) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT md5(concat(
            m.layout, m.options - ARRAY(SELECT name FROM pgmatch._options() WHERE redo IS NULL),
            ARRAY(SELECT (number, key_types) FROM pgmatch._table WHERE matcher = m.id ORDER BY number)))
        FROM pgmatch._matcher m WHERE m.id = matcher_id);
END $$;

-- For a rebuild that has just read the sources: lets changes go on, if the build in use can still take them. It cannot
-- if the settings have changed, if it `missed_writes`, or if a source needs the looks that wait for the end of a run.
-- Nor can it with aliases, whose table the two builds share.
CREATE OR REPLACE FUNCTION pgmatch._let_changes_go_on(made pgmatch._build, missed_writes boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    matcher_row constant pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = made.matcher);
BEGIN
    UPDATE pgmatch._build SET settings_checksum = NULL
    WHERE (matcher, number) = (made.matcher, matcher_row.build) AND missed_writes;
    IF matcher_row.model IS NOT NULL AND NOT pgmatch._has_aliases(made.matcher)
       AND (pgmatch._build_in_use(made.matcher)).settings_checksum = made.settings_checksum
       AND NOT EXISTS (SELECT FROM pgmatch._source s WHERE matcher = made.matcher AND pgmatch._needs_looks(s)) THEN
        UPDATE pgmatch._build SET live_after = (SELECT coalesce(max(entry), 0) FROM covered)
        WHERE (matcher, number) = (made.matcher, made.number);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._goes_beside_changes(matcher_id integer, build integer) RETURNS boolean
LANGUAGE sql STABLE AS $$ SELECT (pgmatch._build_numbered(matcher_id, build)).live_after IS NOT NULL $$;

-- The entry after which batches may go on during the matcher's run, or NULL if they may not. A row with an entry up to
-- that one is left to the rebuild. Any request but a retraining may have put the build in use out of date.
CREATE OR REPLACE FUNCTION pgmatch._live_after(matcher_id integer) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT b.live_after FROM pgmatch._run r JOIN pgmatch._build b ON (b.matcher, b.number) = (r.matcher, r.build)
        WHERE r.matcher = matcher_id
          AND NOT EXISTS (SELECT FROM pgmatch._request WHERE matcher = matcher_id AND action <> 'retrain'));
END $$;

-- The first half of the advisory lock that a batch holds during a run, beside its share of the matcher's.
CREATE OR REPLACE FUNCTION pgmatch._batch_lock_space() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT pgmatch._lock_space() + 3 $$;

-- As pgmatch._take, for a batch that shares the matcher with the tasks of its run.
CREATE OR REPLACE FUNCTION pgmatch._take_beside_run(matcher_id integer) RETURNS pgmatch._matcher
LANGUAGE plpgsql AS $$
DECLARE
    matcher_row pgmatch._matcher;
BEGIN
    IF pgmatch._live_after(matcher_id) IS NULL THEN
        RETURN NULL;
    ELSIF pg_try_advisory_xact_lock_shared(pgmatch._lock_space(), matcher_id)
          AND pg_try_advisory_xact_lock(pgmatch._batch_lock_space(), matcher_id) THEN
        SELECT * INTO matcher_row FROM pgmatch._matcher WHERE id = matcher_id AND NOT paused;
        PERFORM pgmatch._enter(matcher_id, matcher_row.build);
    END IF;
    RETURN matcher_row;
END $$;

-- Notes the rows whose values these entries change, if a rebuild is under way. A batch does this first.
CREATE OR REPLACE FUNCTION pgmatch._note_absorbed(matcher_id integer, entries bigint[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgmatch._enter(matcher_id, build) FROM pgmatch._run WHERE matcher = matcher_id;
    IF FOUND THEN
        PERFORM pg_advisory_xact_lock(pgmatch._settling_lock_space(), matcher_id);
        INSERT INTO absorbed (source, key)
        SELECT source, key FROM queue WHERE id = ANY (entries) AND (gone OR raw IS NOT NULL) AND NOT superseded
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- Notes the records that a batch has linked again, if a rebuild is under way. Once the batches are stopped, the note
-- says only that their golden records must be written anew.
CREATE OR REPLACE FUNCTION pgmatch._note_relinked(matcher_id integer, scope bigint[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgmatch._enter(matcher_id, build) FROM pgmatch._run WHERE matcher = matcher_id;
    IF FOUND THEN
        INSERT INTO relinked SELECT unnest(scope) ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- Replaces the new build's records of the rows that the batches changed. Returns the ids of the records that came, and
-- of all others that this touched.
CREATE OR REPLACE FUNCTION pgmatch._copy_absorbed(made pgmatch._build, OUT fresh bigint[], OUT touched bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    stale bigint[];
BEGIN
    IF NOT EXISTS (SELECT FROM absorbed) THEN
        RETURN;
    END IF;
    ANALYZE absorbed;
    WITH gone AS (DELETE FROM rows r USING absorbed a WHERE (r.source, r.key) = (a.source, a.key) RETURNING r.id)
    SELECT ARRAY(TABLE gone) INTO stale;
    EXECUTE format(
        'WITH came AS (
             INSERT INTO rows (id, block, source, key, raw, is_new)
             SELECT r.id, r.block, r.source, r.key, r.raw, true
             FROM absorbed JOIN members m USING (source, key) JOIN %I.rows r ON r.id = m.record RETURNING id)
         SELECT ARRAY(TABLE came)', pgmatch._schema(made.matcher, (pgmatch._build_in_use(made.matcher)).number))
    INTO fresh;
    UPDATE pgmatch._build SET changes = changes + cardinality(fresh)
    WHERE (matcher, number) = (made.matcher, made.number);
    touched := stale || fresh || pgmatch._replace_records(made, stale, fresh);
END $$;

-- Stops the batches, and brings the new build up to date with them. Returns the ids of the records that came, and of
-- all that the batches touched. Whatever reads all the members is done first, while the batches still go on.
CREATE OR REPLACE FUNCTION pgmatch._work_catch_up(
    matcher_id integer, build integer, OUT fresh bigint[], OUT touched bigint[]
)
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
DECLARE
    absent record;
    lacking_golden bigint[];
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    PERFORM pgmatch._analyse_results();
    ANALYZE new_members (record, regrouped), new_edges (left_record);
    SELECT array_agg(source) AS sources, array_agg(key) AS keys, array_agg(id) AS ids INTO absent
    FROM pgmatch._absent_rows();
    lacking_golden := ARRAY(
        SELECT record FROM members m WHERE root AND NOT EXISTS (SELECT FROM golden g WHERE g.entity = m.entity));

    PERFORM pg_advisory_xact_lock(pgmatch._batch_lock_space(), matcher_id);
    SELECT * INTO fresh, touched FROM pgmatch._copy_absorbed(pgmatch._build_numbered(matcher_id, build));
    touched := ARRAY(TABLE relinked) || touched;
    PERFORM pgmatch._drop_rows(matcher_id, build, array_agg(source), array_agg(key), array_agg(id))
    FROM unnest(absent.sources, absent.keys, absent.ids) r(source, key, id)
    WHERE NOT EXISTS (SELECT FROM absorbed a WHERE (a.source, a.key) = (r.source, r.key));
    PERFORM pgmatch._note_relinked(matcher_id, lacking_golden);
END $$;

-- Takes these ids, which make up whole entities both old and new, out of the staged result, and drops their edges.
-- Returns those that are records, which must be matched again.
CREATE OR REPLACE FUNCTION pgmatch._work_set_aside(matcher_id integer, build integer, ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET random_page_cost = 1 AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    DELETE FROM new_members WHERE record = ANY (ids);
    DELETE FROM new_history WHERE records[1] = ANY (ids);
    DELETE FROM new_edges WHERE left_record = ANY (ids) OR right_record = ANY (ids);
    DELETE FROM edges WHERE left_record = ANY (ids) OR right_record = ANY (ids);
    ids := ARRAY(SELECT id FROM records WHERE id = ANY (ids) ORDER BY id);
    PERFORM pgmatch._add_members(ids);
    RETURN ids;
END $$;
