-- Taking a source out of a matcher.

CREATE OR REPLACE FUNCTION pgmatch.drop_source(name text, source text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    leaving pgmatch._source := pgmatch._leaving_source(name, source);
    related smallint[] := pgmatch._names_in(leaving.links);
BEGIN
    -- Waits for the worker's transaction first, so that no lock on the user's table is held meanwhile.
    PERFORM pg_advisory_xact_lock(pgmatch._lock_space(), leaving.matcher);
    PERFORM pgmatch._detach(leaving.matcher, leaving.number || related);
    PERFORM pgmatch._release(t) FROM pgmatch._remove_related(name, related) t;
    PERFORM pgmatch._release(s) FROM pgmatch._remove_source(name, leaving.name) s;
END $$;

-- The source of this name, or on this table.
CREATE OR REPLACE FUNCTION pgmatch._leaving_source(name text, source text) RETURNS pgmatch._source
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
    leaving pgmatch._source := pgmatch._source_named(matcher_row, coalesce((
        SELECT s.name FROM pgmatch._source s WHERE s.matcher = matcher_row.id AND source IN (s.name, s.relation_name)
        ORDER BY s.name = source DESC LIMIT 1), source, ''));
BEGIN
    IF leaving.number = 1 THEN
        PERFORM pgmatch._fail('invalid_parameter_value',
            format('%L is the first source of %L, which gives it its columns', leaving.name, name),
            'Drop the matcher, or keep that source''s rows out with pgmatch.set_filter.');
    END IF;
    RETURN leaving;
END $$;

-- Undoes what pgmatch did to a table besides its triggers, with the caller's rights.
CREATE OR REPLACE FUNCTION pgmatch._release(source pgmatch._source) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF source.options @> '{"imported": true}' THEN
        -- An updated file with no ids has a second table, of the rows that have left it.
        EXECUTE format('DROP TABLE %s', concat_ws(', ', source.relation, (
            SELECT to_regclass(format('pgmatch_files.%I', relname || '_gone')) FROM pg_class
            WHERE oid = source.relation AND octet_length(relname) <= 58)));
    ELSIF source.granted THEN
        EXECUTE format('REVOKE SELECT ON %s FROM %I', source.relation, pgmatch._owner());
    END IF;
END $$;

-- Takes these sources or related tables out of the catalog. Returns those whose tables still exist and are no longer
-- used, for the caller to release.
CREATE OR REPLACE FUNCTION pgmatch._forget_sources(matcher_id integer, numbers smallint[]) RETURNS SETOF pgmatch._source
LANGUAGE plpgsql AS $$
DECLARE
    gone pgmatch._source;
BEGIN
    UPDATE pgmatch._table heir SET granted = true FROM pgmatch._table s
    WHERE s.matcher = matcher_id AND s.number = ANY (numbers) AND s.granted AND heir.relation = s.relation;
    FOR gone IN SELECT * FROM pgmatch._table WHERE matcher = matcher_id AND number = ANY (numbers) LOOP
        DELETE FROM pgmatch._table WHERE (matcher, number) = (matcher_id, gone.number);
        PERFORM pgmatch._drop_schema(pgmatch._reader_schema(matcher_id, gone.number));
        IF EXISTS (SELECT FROM pg_class WHERE oid = gone.relation)
           AND NOT EXISTS (SELECT FROM pgmatch._table WHERE relation = gone.relation) THEN
            RETURN NEXT gone;
        END IF;
    END LOOP;
END $$;

-- The source's rows leave the views at once. The rebuild then splits the entities that only they held together.
CREATE OR REPLACE FUNCTION pgmatch._remove_source(name text, source text) RETURNS SETOF pgmatch._source
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    leaving pgmatch._source := pgmatch._leaving_source(name, source);
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
    views text[] := ARRAY(SELECT v.name FROM pgmatch._views(leaving.matcher) v);
BEGIN
    PERFORM pg_advisory_xact_lock(pgmatch._lock_space(), leaving.matcher);
    RETURN QUERY SELECT * FROM pgmatch._forget_sources(leaving.matcher, ARRAY[leaving.number]);
    PERFORM pgmatch._drop_views(ARRAY(
        SELECT unnest(views) EXCEPT SELECT v.name FROM pgmatch._views(leaving.matcher) v));
    PERFORM pgmatch._create_views(leaving.matcher);
    -- `links` is about the first two sources.
    UPDATE pgmatch._matcher SET options = options - 'links' WHERE id = leaving.matcher AND leaving.number = 2;
    DELETE FROM pgmatch._run WHERE matcher = leaving.matcher;
    PERFORM pgmatch._erase_rows_of(matcher_row, leaving.number);
    PERFORM pgmatch._ask(leaving.matcher, 'rebuild');
END $$;

CREATE OR REPLACE FUNCTION pgmatch._erase_rows_of(matcher_row pgmatch._matcher, leaving smallint) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET client_min_messages = warning AS $$
DECLARE
    left_behind bigint[] := ARRAY(
        SELECT record FROM members
        WHERE source <> leaving AND entity IN (SELECT entity FROM members WHERE source = leaving));
BEGIN
    DELETE FROM queue WHERE source = leaving;
    DELETE FROM decisions WHERE leaving IN (left_source, right_source);
    DELETE FROM aliases WHERE NOT pgmatch._has_aliases(matcher_row.id);
    DELETE FROM shelved WHERE leaving IN (left_source, right_source);
    DELETE FROM merge_changes WHERE merge IN (SELECT id FROM merges WHERE source = leaving);
    DELETE FROM merge_rows WHERE NOT EXISTS (SELECT FROM merge_changes c WHERE c.row_id = merge_rows.id);
    DELETE FROM merged WHERE source = leaving;
    DELETE FROM merges WHERE source = leaving;
    DELETE FROM flags WHERE leaving IN (source, other_source);
    DELETE FROM edges WHERE left_record IN (SELECT record FROM members WHERE source = leaving);
    DELETE FROM edges WHERE right_record IN (SELECT record FROM members WHERE source = leaving);
    DELETE FROM golden WHERE record IN (SELECT record FROM members WHERE source = leaving);
    DELETE FROM members WHERE source = leaving;
    UPDATE members m SET size = e.size, root = m.record = e.oldest, score = CASE WHEN e.size > 1 THEN m.score END
    FROM (SELECT record, count(*) OVER entity AS size, min(record) OVER entity AS oldest FROM members
          WHERE record IN (SELECT unnest(left_behind)) WINDOW entity AS (PARTITION BY entity)) e
    WHERE m.record = e.record;
    IF left_behind <> '{}' THEN
        PERFORM pgmatch._refresh_golden(matcher_row.id, matcher_row.build, left_behind);
    END IF;
END $$;

-- A dropped source's number stays out of use while a build may still hold its records.
CREATE OR REPLACE FUNCTION pgmatch._next_source_number(matcher_id integer) RETURNS smallint
LANGUAGE sql STABLE AS $$
    SELECT 1 + coalesce(max(number), 0) FROM (
        SELECT number FROM pgmatch._source WHERE matcher = matcher_id
        UNION ALL SELECT jsonb_object_keys(styles)::smallint FROM pgmatch._build WHERE matcher = matcher_id) used
$$;

-- Each source's name at its number, with NULL where one was dropped.
CREATE OR REPLACE FUNCTION pgmatch._source_names(matcher_id integer) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT array_agg(s.name ORDER BY n)
    FROM generate_series(1, (SELECT max(number) FROM pgmatch._source WHERE matcher = matcher_id)) n
    LEFT JOIN pgmatch._source s ON (s.matcher, s.number) = (matcher_id, n)
$$;
