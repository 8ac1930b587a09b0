-- Making and dropping matchers. The public functions run as the caller, who owns the table and so may put triggers on
-- it. They leave our own tables to the private ones, which run as pgmatch's owner and check the caller again.

CREATE OR REPLACE FUNCTION pgmatch.create_matcher(
    name text, source regclass, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}'
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    fields text[];
BEGIN
    options := coalesce(options, '{}');
    PERFORM pgmatch._check_options(options, '{matcher,creation,source}');
    PERFORM pgmatch._check_table(source, options);
    fields := pgmatch._choose_fields(source, columns, options);
    PERFORM pgmatch._add_matcher(name, fields, options);
    PERFORM pgmatch._connect(name, source, jsonb_object(fields, fields), pgmatch._options_of(options, '{source}'));
    PERFORM pgmatch._begin_matching(name);
END $$;

CREATE OR REPLACE FUNCTION pgmatch.drop_matcher(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    sources pgmatch._source[] := ARRAY(SELECT s FROM pgmatch._sources(name) s);
BEGIN
    -- Waits for the worker's transaction first, so that no lock on the user's table is held meanwhile.
    PERFORM pg_advisory_xact_lock(pgmatch._lock_space(), sources[1].matcher);
    PERFORM pgmatch._detach(sources[1].matcher);
    PERFORM pgmatch._release(s) FROM pgmatch._remove_matcher(name) s;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._add_matcher(name text, fields text[], options jsonb) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    id integer;
BEGIN
    PERFORM pgmatch._require('create');
    PERFORM pgmatch._check_options(options, '{matcher,creation,source}');
    IF (name ~ '^[a-z][a-z0-9_]*$' AND length(name) <= pgmatch._limit('name_length')) IS NOT TRUE THEN
        PERFORM pgmatch._fail('invalid_name', format('%L cannot name a matcher', name), format(
            'Its views are named after it: use at most %s lower-case letters, digits and underscores, '
            'starting with a letter.', pgmatch._limit('name_length')));
    END IF;
    INSERT INTO pgmatch._matcher AS m (name, fields, options, guard)
    VALUES (name, fields, pgmatch._options_of(options, '{matcher,creation}') - 'guard',
            coalesce(options ->> 'guard', 'flag'))
    ON CONFLICT DO NOTHING RETURNING m.id INTO id;
    IF id IS NULL THEN
        PERFORM pgmatch._fail('duplicate_object', format('a matcher named %L already exists', name),
            'Choose another name, or drop that matcher first.');
    END IF;
    PERFORM pgmatch._check_settings(m) FROM pgmatch._matcher m WHERE m.name = _add_matcher.name;
    PERFORM pgmatch._create_tables(id, NULL, '{queue,members,edges,decisions,flags,golden,history,departed,shelved,
                                               merges,merged,merge_rows,merge_changes,
                                               aliases,parts,part_changes}' || pgmatch._review_tables());
END $$;

CREATE OR REPLACE FUNCTION pgmatch._begin_matching(name text) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher pgmatch._matcher := pgmatch._open(name, 'admin');
BEGIN
    PERFORM pgmatch._check_key_values(matcher, pgmatch._source_named(matcher, NULL));
    PERFORM pgmatch._sign_new_sources(matcher.id);
    PERFORM pgmatch._start_run(matcher.id, 'rebuild');
    PERFORM pgmatch._create_views(matcher.id, only_missing => true);  -- those that depend on the fields' kinds
    IF NOT matcher.options @> '{"temporary": true}' THEN
        PERFORM pgmatch._index_if_small(matcher.id);
        IF NOT pgmatch._worker_running() THEN
            RAISE NOTICE 'no worker is running, so % has no entities yet', name
            USING HINT = 'Start "pgmatch worker", or run "pgmatch worker --once".';
        END IF;
    END IF;
END $$;

-- The matcher's sources, and then its related tables.
CREATE OR REPLACE FUNCTION pgmatch._sources(name text) RETURNS SETOF pgmatch._source
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    id integer := (pgmatch._open(name, 'admin')).id;
BEGIN
    RETURN QUERY SELECT * FROM pgmatch._sources_and_related() WHERE matcher = id ORDER BY number;
END $$;

-- Returns the sources whose tables still exist and are used by no other matcher, for the caller to release.
CREATE OR REPLACE FUNCTION pgmatch._remove_matcher(name text) RETURNS SETOF pgmatch._source
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    gone pgmatch._matcher := pgmatch._open(name, 'admin');
BEGIN
    PERFORM pgmatch._drop_views(ARRAY(SELECT v.name FROM pgmatch._views(gone.id) v));
    RETURN QUERY
    SELECT * FROM pgmatch._forget_sources(gone.id, ARRAY(SELECT number FROM pgmatch._table WHERE matcher = gone.id));
    PERFORM pgmatch._drop_schema(pgmatch._schema(gone.id, number)) FROM pgmatch._build WHERE matcher = gone.id;
    PERFORM pgmatch._drop_schema(pgmatch._schema(gone.id));
    DELETE FROM pgmatch._fallback WHERE matcher = gone.id;
    DELETE FROM pgmatch._request WHERE matcher = gone.id;
    DELETE FROM pgmatch._matcher WHERE id = gone.id;
END $$;
