-- Live changes during a rebuild. Batches go on with the build in use, and note their rows. The step `catch_up` stops
-- them, and copies those rows into the new build, which is then as if it had read the table at that moment.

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
        PERFORM pgmatch._add_tasks(made.matcher, '{catch_up}', '{}');
    END IF;
END $$;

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

-- Notes the rows whose values these entries change, if a rebuild is under way.
CREATE OR REPLACE FUNCTION pgmatch._note_absorbed(matcher_id integer, entries bigint[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgmatch._enter(matcher_id, build) FROM pgmatch._run WHERE matcher = matcher_id;
    IF FOUND THEN
        INSERT INTO absorbed (source, key)
        SELECT source, key FROM queue WHERE id = ANY (entries) AND (gone OR raw IS NOT NULL) AND NOT superseded
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- Stops the batches, and replaces the new build's records of the rows that they changed. Returns the ids of the records
-- that went, and of those that came.
CREATE OR REPLACE FUNCTION pgmatch._work_catch_up(
    matcher_id integer, build integer, OUT stale bigint[], OUT fresh bigint[]
)
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
DECLARE
    made constant pgmatch._build := pgmatch._build_numbered(matcher_id, build);
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    PERFORM pg_advisory_xact_lock(pgmatch._batch_lock_space(), matcher_id);
    UPDATE pgmatch._build SET live_after = NULL WHERE (matcher, number) = (matcher_id, build);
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
         SELECT ARRAY(TABLE came)', pgmatch._schema(matcher_id, (pgmatch._build_in_use(matcher_id)).number))
    INTO fresh;
    PERFORM pgmatch._empty('absorbed');
    UPDATE pgmatch._build SET changes = changes + cardinality(fresh) WHERE (matcher, number) = (matcher_id, build);
    PERFORM pgmatch._replace_records(made, stale, fresh);
    -- What a worker remembers of the run's records goes by this id.
    UPDATE pgmatch._run SET id = DEFAULT WHERE matcher = matcher_id;
END $$;

-- Takes the stale records out of the run's candidates, and seeks anew for the fresh ones and for those that lost any.
CREATE OR REPLACE FUNCTION pgmatch._work_mend_candidates(
    matcher_id integer, build integer, stale bigint[], fresh bigint[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
DECLARE
    silent_source constant smallint := (SELECT silent FROM pgmatch._run WHERE matcher = matcher_id);
    seeking bigint[];
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    WITH own AS (DELETE FROM pairs WHERE record = ANY (stale) RETURNING others)
    SELECT ARRAY(SELECT unnest(others) FROM own) INTO seeking;
    WITH cut AS (
        UPDATE pairs SET others = ARRAY(SELECT o FROM unnest(others) o WHERE o <> ALL (stale))
        WHERE record IN (SELECT record FROM (SELECT record, unnest(others) AS other FROM pairs) p
                         WHERE other = ANY (stale))
        RETURNING record)
    SELECT ARRAY(TABLE cut UNION SELECT unnest(seeking || fresh)) INTO seeking;
    -- A silent source's records are scored only as the candidates of others.
    INSERT INTO pairs AS p (record, others)
    SELECT CASE WHEN r.source = silent_source THEN c.other ELSE c.record END,
           array_agg(DISTINCT CASE WHEN r.source = silent_source THEN c.record ELSE c.other END)
    FROM pgmatch._candidates_of(matcher_id, seeking) c JOIN records r ON r.id = c.record GROUP BY 1
    ON CONFLICT (record) DO UPDATE SET others = ARRAY(SELECT DISTINCT unnest(p.others || excluded.others) ORDER BY 1);
END $$;
