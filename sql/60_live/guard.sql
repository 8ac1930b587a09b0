-- The guard: looking for a duplicate of a row that is being written.

-- What the guard does with this statement's rows: nothing (`off`), `flag`, `warn` or `reject`.
CREATE OR REPLACE FUNCTION pgmatch._guard_mode(
    matcher pgmatch._matcher, build pgmatch._build, root regclass, by_row boolean
) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    mode text := matcher.guard;
BEGIN
    IF mode = 'reject' AND lower(current_setting('pgmatch.allow_duplicates', true)) IN ('on', 'true') THEN
        mode := 'flag';
    END IF;
    -- The row trigger cannot tell how large its statement is, nor see a deletion that only a statement trigger will
    -- capture. So it guards only where every write reaches it, and never a row that another server has accepted.
    IF by_row THEN
        IF mode = 'flag' OR current_setting('session_replication_role') = 'replica'
           OR NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = root) THEN
            RETURN 'off';
        END IF;
    END IF;
    RETURN CASE
        WHEN build.layout IS DISTINCT FROM matcher.layout THEN 'off'
        WHEN mode = 'flag' AND pgmatch._serializable() THEN 'off'
        ELSE mode END;
END $$;

-- Two such transactions that both read the queue and add to it cannot both commit, however unrelated their rows.
CREATE OR REPLACE FUNCTION pgmatch._serializable() RETURNS boolean
LANGUAGE sql STABLE AS $$ SELECT current_setting('transaction_isolation') = 'serializable' $$;

-- Editing a known duplicate is no new duplicate. Nor is a likeness that the worker has judged, or anybody else.
CREATE OR REPLACE FUNCTION pgmatch._known_likeness(
    matcher pgmatch._matcher, build pgmatch._build, entry pgmatch._queue, hit_source smallint, hit_key text, score real
) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM members a, members b
        WHERE matcher.model IS NOT NULL
            AND (a.source, a.key, b.source, b.key) = (entry.source, entry.key, hit_source, hit_key)
          AND (a.entity = b.entity OR _known_likeness.score <= (
              SELECT pgmatch._quick_score(build, x.norm, y.norm) FROM records x, records y
              WHERE (x.id, y.id, x.block) = (a.record, b.record, y.block)))
        UNION ALL
        SELECT FROM decisions WHERE binding AND (left_source, left_key, right_source, right_key) IN (
            (entry.source, entry.key, hit_source, hit_key), (hit_source, hit_key, entry.source, entry.key))
        UNION ALL
        SELECT FROM flags f
        WHERE NOT pgmatch._serializable() AND state <> 'cleared' AND (f.source, f.key, other_source, other_key) IN (
            (entry.source, entry.key, hit_source, hit_key), (hit_source, hit_key, entry.source, entry.key)));
END $$;

-- The entry's keys, less those by which an earlier entry of its row can be found. However often a row is written, a
-- key then leads to it once. If a worker takes the earlier entry first, the row's record has those keys.
CREATE OR REPLACE FUNCTION pgmatch._keys_not_queued(entry pgmatch._queue) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM queue WHERE (key, source) = (entry.key, entry.source)) THEN
        RETURN entry.keys;
    END IF;
    -- The concatenation keeps the planner from reading all the row's entries.
    RETURN nullif(ARRAY(
        SELECT unnest(entry.keys)
        EXCEPT SELECT unnest(keys) FROM queue WHERE keys && entry.keys AND keys IS NOT NULL
            AND (key || '', source + 0, build, block) = (entry.key, entry.source, entry.build, entry.block)), '{}');
END $$;

-- Flags a written row's best likely duplicate, and warns of it or refuses it. Returns the entry with its keys, by which
-- the next row can find it.
CREATE OR REPLACE FUNCTION pgmatch._guard_row(
    matcher pgmatch._matcher, in_use pgmatch._build, mode text, entry pgmatch._queue
)
RETURNS pgmatch._queue
LANGUAGE plpgsql AS $$
DECLARE
    lowest constant real := coalesce((matcher.options -> 'guard_threshold')::real, 0.7);
    hit record;
    likeness real;
BEGIN
    entry.build := in_use.number;
    entry.norm := pgmatch._normalise_record(in_use, entry.source, entry.raw);
    entry.keys := pgmatch._probe_keys(in_use, entry.norm, entry.block, NULL::queue);
    FOR hit IN
        SELECT * FROM pgmatch._lookalikes(
            in_use, entry.norm, entry.block, CASE WHEN NOT pgmatch._serializable() THEN entry.keys END,
            pgmatch._targets(matcher.id, entry.source), 10, false, NULL::queue) h
        WHERE h.score >= lowest AND (h.source, h.key) <> (entry.source, entry.key) ORDER BY h.score DESC, h.first_id
    LOOP
        CONTINUE WHEN pgmatch._known_likeness(matcher, in_use, entry, hit.source, hit.key, hit.score);
        likeness := hit.score;
        -- A warning about a row that has just changed is better than a write that fails to serialize.
        IF NOT (mode = 'warn' AND pgmatch._serializable()) THEN
            likeness := (SELECT score FROM pgmatch._present_scores(
                in_use, matcher.paused, entry.norm, entry.block, hit.source, ARRAY[hit.key], ARRAY[hit.digest],
                ARRAY[hit.score], true));
        END IF;
        CONTINUE WHEN (likeness >= lowest) IS NOT TRUE
            OR in_use.forbidding <> '{}' AND pgmatch._entity_forbids(in_use, entry.norm, hit.source, hit.key);
        IF mode <> 'flag' THEN
            PERFORM pgmatch._object(matcher, mode, hit.source, hit.key, likeness);
        END IF;
        INSERT INTO flags (source, key, other_source, other_key, score, state)
        VALUES (entry.source, entry.key, hit.source, hit.key, likeness, 'suspected');
        EXIT;
    END LOOP;
    IF NOT pgmatch._serializable() THEN
        entry.keys := pgmatch._keys_not_queued(entry);
    END IF;
    RETURN entry;
END $$;

-- Warns of a duplicate or refuses it. The existing row is named only to a role that may read its id and values.
CREATE OR REPLACE FUNCTION pgmatch._object(
    matcher_row pgmatch._matcher, mode text, hit_source smallint, hit_key text, score real
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    other pgmatch._source := (SELECT s FROM pgmatch._source s WHERE (matcher, number) = (matcher_row.id, hit_source));
    visible boolean := pgmatch._may(matcher_row.name, 'read') OR (
        SELECT bool_and(has_column_privilege(pgmatch._caller(), c.oid, used.value, 'SELECT')
                        AND has_schema_privilege(pgmatch._caller(), c.relnamespace, 'USAGE') AND NOT c.relrowsecurity)
        FROM pgmatch._sources_and_related() t JOIN pg_class c ON c.oid = t.relation,
             jsonb_each_text(pgmatch._current_columns(t)) used
        WHERE t.matcher = matcher_row.id AND hit_source IN (t.number, t.serves));
    message text := CASE WHEN visible
        THEN format('this row looks like a duplicate of row %s of %s', hit_key, other.relation)
        ELSE 'this row looks like a duplicate of an existing row' END;
    detail text := jsonb_build_object('matcher', matcher_row.name) || CASE WHEN visible
        THEN jsonb_build_object('source', other.name, 'id', hit_key, 'score', round(score::numeric, 3)) ELSE '{}' END;
BEGIN
    IF mode = 'reject' THEN
        RAISE EXCEPTION USING ERRCODE = '23M01', MESSAGE = message, DETAIL = detail,
            HINT = 'To write it anyway: SET LOCAL pgmatch.allow_duplicates = on;';
    END IF;
    RAISE WARNING USING ERRCODE = '01M01', MESSAGE = message, DETAIL = detail;
END $$;
