-- What a worker does while nothing is happening. NOTIFY would serialise the writers' commits, so it waits in here.

-- A checksum of how each matcher's tables stand in the catalog. While it stays the same, upkeep has little to find.
CREATE OR REPLACE FUNCTION pgmatch._work_table_checksums() RETURNS TABLE (id integer, checksum text)
LANGUAGE sql @as_owner@ SET lock_timeout = '100ms' AS $$
    SELECT m.id, md5(string_agg(
        concat(s, pgmatch._signature(s), c.relowner, c.relacl, c.relrowsecurity, ARRAY(
            SELECT xmin::text FROM pg_policy WHERE polrelid = c.oid ORDER BY oid)), '' ORDER BY stored.number))
    FROM pgmatch._served_matchers() m JOIN pgmatch._sources_and_related() stored ON stored.matcher = m.id
    CROSS JOIN pgmatch._as_it_is_now(stored) s LEFT JOIN pg_class c ON c.oid = s.relation
    GROUP BY m.id
$$;

-- What is due, as text, or NULL if there is work to do. The look is rolled back, which lets go of its locks.
CREATE OR REPLACE FUNCTION pgmatch._quiet_state() RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    state text;
BEGIN
    SELECT coalesce(string_agg(due::text, ''), '') INTO state FROM pgmatch._work_due() due
    HAVING bool_or(halted IS NULL AND (requested OR running OR queued)) IS NOT TRUE;
    RAISE 'roll back';
EXCEPTION WHEN raise_exception THEN
    RETURN state;
END $$;

-- Returns when there is work or anything else that is due has changed, and at the latest after this many seconds.
-- It sleeps a hundred times as long as a look takes, so waiting costs the server little however many matchers it has.
CREATE OR REPLACE FUNCTION pgmatch._work_wait(seconds double precision) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    deadline constant timestamptz := clock_timestamp() + make_interval(secs => least(seconds, 10));
    looked_at timestamptz := clock_timestamp();
    first constant text := pgmatch._quiet_state();
    state text := first;
    quickest interval := '10 ms';
BEGIN
    WHILE state = first AND clock_timestamp() < deadline LOOP
        quickest := least(quickest, clock_timestamp() - looked_at);
        PERFORM pg_sleep_until(least(clock_timestamp() + greatest(100 * quickest, '50 ms'), deadline));
        looked_at := clock_timestamp();
        state := pgmatch._quiet_state();
    END LOOP;
END $$;
