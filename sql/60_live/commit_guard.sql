-- The guard for a source with related tables. An ORM inserts a name first and its contact rows after it, so such a
-- record is judged when its transaction commits.
--
-- Each statement leaves a note of the rows that it wrote, and the first one's deferred trigger judges them all. That
-- trigger is on our own table, so that a migration can still alter the user's after writing to them. The notes are
-- chained by their places: reading them through an index could keep SERIALIZABLE writers from committing.

CREATE OR REPLACE FUNCTION pgmatch._last_note_setting(matcher_id integer) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT 'pgmatch.last_written_for_' || matcher_id::text $$;

CREATE OR REPLACE FUNCTION pgmatch._note_for_commit(written pgmatch._source, mode text, keys text[], places tid[])
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    setting constant text := pgmatch._last_note_setting(written.matcher);
    place text;
BEGIN
    -- Under SET CONSTRAINTS ALL IMMEDIATE the trigger fires as this statement ends, so the place is saved within it.
    INSERT INTO pgmatch._written
    VALUES (written.matcher, written.number, nullif(current_setting(setting, true), '')::tid, mode, keys, places)
    RETURNING set_config(setting, ctid::text, true) INTO place;
END $$;

-- Removes the notes that end at this place, and gives them, the last one first.
CREATE OR REPLACE FUNCTION pgmatch._take_notes(matcher_id integer, place tid) RETURNS SETOF pgmatch._written
LANGUAGE plpgsql AS $$
DECLARE
    note pgmatch._written;
BEGIN
    WHILE place IS NOT NULL LOOP
        DELETE FROM pgmatch._written WHERE ctid = place AND matcher = matcher_id RETURNING * INTO note;
        EXIT WHEN NOT FOUND;
        RETURN NEXT note;
        place := note.previous;
    END LOOP;
END $$;

-- Judges the rows of one source that the notes name, in the order in which they were first written.
CREATE OR REPLACE FUNCTION pgmatch._guard_whole_rows(
    matcher_row pgmatch._matcher, in_use pgmatch._build, origin pgmatch._source, mode_now text, notes pgmatch._written[]
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    ids text[];
    overridden text[];
    entries tid[];
    changes tid[];
    found_row record;
    entry pgmatch._queue;
BEGIN
    SELECT array_agg(key ORDER BY first), array_agg(key) FILTER (WHERE only_flagged) INTO ids, overridden FROM (
        SELECT k.key, min(ARRAY[-n.ordinality, k.at]) AS first, bool_or(n.mode = 'flag') AS only_flagged
        FROM unnest(notes) WITH ORDINALITY n, unnest(n.keys) WITH ORDINALITY k(key, at)
        WHERE n.number = ANY (origin.number || ARRAY(
            SELECT r.number FROM pgmatch._related_to(origin) r WHERE pgmatch._links_by_id(origin, r)))
        GROUP BY k.key) k;
    IF pgmatch._serializable() THEN
        entries := ARRAY(SELECT unnest(places) FROM unnest(notes) WHERE number = origin.number);
        changes := ARRAY(SELECT unnest(places) FROM unnest(notes) WHERE origin.links ? number::text);
    END IF;
    IF ids IS NULL OR mode_now = 'flag' AND cardinality(ids) > pgmatch._limit('guarded_rows')
       OR cardinality(entries || changes) > pgmatch._limit('serializable_rows') THEN
        RETURN;
    END IF;
    FOR found_row IN SELECT * FROM pgmatch._present_rows(in_use, origin, ids, entries, changes) LOOP
        entry := pgmatch._guard_row(
            matcher_row, in_use, CASE WHEN found_row.key = ANY (overridden) THEN 'flag' ELSE mode_now END,
            pgmatch._entry(origin.number, in_use.layout, found_row.key, found_row.block, found_row.raw, NULL));
        -- This only lets the next row find it. It is superseded, since another transaction may be changing the row.
        INSERT INTO queue (source, layout, key, superseded, block, raw, digest, replaces, build, norm, keys)
        SELECT entry.source, entry.layout, entry.key, true, entry.block, entry.raw, entry.digest, entry.digest,
               entry.build, entry.norm, entry.keys
        WHERE entries IS NULL;
    END LOOP;
END $$;

-- The writes are queued already, so a fault here only leaves them unguarded.
CREATE OR REPLACE FUNCTION pgmatch._guard_at_commit() RETURNS trigger
LANGUAGE plpgsql @as_owner@
SET debug_print_plan = off SET lock_timeout = '100ms' SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    last_note text;
    notes pgmatch._written[];
    matcher_row pgmatch._matcher;
    in_use pgmatch._build;
    mode text;
BEGIN
    IF TG_RELID <> 'pgmatch._written'::regclass THEN
        RETURN NULL;
    END IF;
    last_note := nullif(current_setting(pgmatch._last_note_setting(NEW.matcher), true), '');
    PERFORM set_config(pgmatch._last_note_setting(NEW.matcher), '', true);
    BEGIN
        notes := ARRAY(SELECT n FROM pgmatch._take_notes(NEW.matcher, last_note::tid) n);
        SELECT * INTO matcher_row FROM pgmatch._matcher WHERE id = NEW.matcher AND NOT paused;
        in_use := pgmatch._build_in_use(NEW.matcher);
        mode := pgmatch._guard_mode(matcher_row, in_use, NULL, false);
        -- After a TRUNCATE, the parts of rows that are gone could pass to new rows under the same ids.
        IF mode <> 'off' AND in_use.files <@ pgmatch._files(NEW.matcher) THEN
            PERFORM pgmatch._enter(NEW.matcher, in_use.number);
            PERFORM pgmatch._guard_whole_rows(matcher_row, in_use, s, mode, notes)
            FROM pgmatch._source s WHERE matcher = NEW.matcher AND links <> '{}';
        END IF;
    EXCEPTION
        WHEN SQLSTATE '23M01' THEN RAISE;
        WHEN OTHERS THEN PERFORM pgmatch._note_fault(NEW.matcher, SQLSTATE);
    END;
    RETURN NULL;
END $$;

-- The first related table makes the trigger. Until then nobody writes notes, so the lock holds up no one else.
CREATE OR REPLACE FUNCTION pgmatch._provide_commit_trigger() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'pgmatch._written'::regclass) THEN
        CREATE CONSTRAINT TRIGGER guard AFTER INSERT ON pgmatch._written DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.previous IS NULL) EXECUTE FUNCTION pgmatch._guard_at_commit();
    END IF;
EXCEPTION WHEN duplicate_object THEN
    NULL;  -- another transaction made it while this one waited for the lock
END $$;
