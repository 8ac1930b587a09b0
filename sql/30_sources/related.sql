-- Adding a child or parent table's columns to a source's records, and taking them out again.

CREATE OR REPLACE FUNCTION pgmatch._sources_and_related() RETURNS SETOF pgmatch._source
LANGUAGE sql STABLE AS $$ SELECT * FROM pgmatch._source UNION ALL SELECT * FROM pgmatch._related $$;

CREATE OR REPLACE FUNCTION pgmatch._related_to(source pgmatch._source) RETURNS SETOF pgmatch._source
LANGUAGE plpgsql STABLE ROWS 3 AS $$
BEGIN
    RETURN QUERY
    SELECT * FROM pgmatch._related r WHERE r.matcher = source.matcher AND source.links ? r.number::text
    ORDER BY r.number;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._served(related pgmatch._source) RETURNS pgmatch._source
LANGUAGE sql STABLE AS $$ SELECT * FROM pgmatch._source WHERE (matcher, number) = (related.matcher, related.serves) $$;

CREATE OR REPLACE FUNCTION pgmatch._related_fields(matcher_id integer) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT jsonb_object_keys(columns) FROM pgmatch._related WHERE matcher = matcher_id)
$$;

CREATE OR REPLACE FUNCTION pgmatch.add_related(
    name text, related regclass, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}'
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    link record;
    added pgmatch._source;
BEGIN
    options := coalesce(options, '{}');
    PERFORM pgmatch._check_related(related, columns, options);
    SELECT * INTO link FROM pgmatch._find_link(name, related, options);
    columns := coalesce(columns, nullif(pgmatch._names_in(options -> 'mapping'), '{}'),
                        pgmatch._telling_columns(related, link.related_columns, link.is_parent));
    added := pgmatch._add_related(name, related, columns, options, pgmatch._let_owner_read(related));
    PERFORM pgmatch._start_watching(added);
    PERFORM pgmatch._load_related(name);
    RAISE NOTICE 'matching on % of %', (
        SELECT string_agg(m.name || CASE WHEN m.field <> m.name THEN ' as ' || m.field ELSE '' END, ', ')
        FROM pgmatch._mapped(added) m), related;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._check_related(related regclass, columns text[], options jsonb) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    reason text := CASE WHEN pgmatch._takes_triggers(related) THEN pgmatch._unreadable(related, options)
                        ELSE format('%s is a view, whose changes no trigger can see; relate a table', related) END;
BEGIN
    PERFORM pgmatch._check_options(options, '{related}');
    PERFORM pgmatch._check_owner(related);
    PERFORM pgmatch._fail('object_not_in_prerequisite_state', reason, 'Nothing was changed.') WHERE reason IS NOT NULL;
    PERFORM pgmatch._check_columns(related, columns || pgmatch._steering_columns(options)
        || pgmatch._names_in(options -> 'mapping') || pgmatch._names_in(options -> 'kinds'));
    PERFORM pgmatch._check_filter(related, nullif(options -> 'filter', 'null'));
END $$;

CREATE OR REPLACE FUNCTION pgmatch._add_related(
    name text, relation regclass, columns text[], options jsonb, granted boolean
) RETURNS pgmatch._source
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._lock_settings(name);
    link record;
    source pgmatch._source;
    related pgmatch._source;
BEGIN
    PERFORM pgmatch._check_related(relation, columns, options);
    PERFORM pgmatch._check_fields(relation, columns, 'Name the columns to use.');
    SELECT * INTO link FROM pgmatch._find_link(name, relation, options);
    source := link.source;
    -- Only a table's owner may open a further column to the matcher.
    PERFORM pgmatch._check_owner(source.relation) WHERE NOT link.source_columns <@ pgmatch._used_columns(source);

    related.matcher := matcher_row.id;
    -- Every addition raises the layout, so no number is used twice, and none is a source's.
    related.number := 1000 + matcher_row.layout;
    related.serves := source.number;
    related.relation := relation;
    related.relation_oid := relation;
    related.relation_name := relation;
    related.key_columns := link.related_columns;
    related.several := NOT pgmatch._is_unique(relation, related.key_columns);
    related.columns := (
        SELECT jsonb_object_agg(field, names) FROM (
            SELECT coalesce(options -> 'mapping' ->> c, pgmatch._field_for(relation, c,
                                CASE WHEN link.is_parent THEN link.source_columns END, matcher_row.fields)) AS field,
                   array_agg(c ORDER BY at) AS names
            FROM unnest(pgmatch._columns_and_paths(relation, columns)) WITH ORDINALITY n(c, at)
            WHERE c = ANY (columns) GROUP BY 1) f);
    related.name := coalesce(options ->> 'name', pgmatch._name_for(related));
    related.options := pgmatch._options_of(options, '{source}') - 'source';
    related.attnums := pgmatch._attnums(relation, pgmatch._used_columns(related));
    related.granted := granted;
    related.predates_readers := false;
    related.links := '{}';
    related.signature := CASE WHEN source.signature IS NOT NULL THEN '' END;
    source.links := source.links || jsonb_build_object(related.number, link.source_columns);
    related.key_types := pgmatch._link_types(source, related);

    PERFORM pgmatch._check_new_related(matcher_row, related);
    PERFORM pgmatch._provide_commit_trigger();
    INSERT INTO pgmatch._related VALUES (related.*);
    PERFORM pgmatch._save_source(source);
    IF link.is_parent AND source.number = 1 THEN
        matcher_row := pgmatch._stop_matching_on_link(matcher_row, source, link.source_columns);
    END IF;
    matcher_row.fields := matcher_row.fields || ARRAY(
        SELECT m.field FROM pgmatch._mapped(related) m WHERE m.field <> ALL (matcher_row.fields)
        GROUP BY m.field ORDER BY min(array_position(columns, m.name)));
    PERFORM pgmatch._check_fields(relation, matcher_row.fields, NULL);
    UPDATE pgmatch._matcher m SET fields = matcher_row.fields, layout = layout + 1, options = m.options || coalesce((
        SELECT jsonb_build_object('kinds', coalesce(m.options -> 'kinds', '{}') || jsonb_object_agg(c.field, k.value))
        FROM jsonb_each(nullif(_add_related.options -> 'kinds', 'null')) k
        JOIN pgmatch._mapped(related) c ON c.name = k.key HAVING count(*) > 0), '{}')
    WHERE id = matcher_row.id;
    RETURN related;
END $$;

-- A parent's values take the place of its id, such as company_id, which would count the same evidence again. The id
-- stays if an option names it.
CREATE OR REPLACE FUNCTION pgmatch._stop_matching_on_link(
    matcher_row pgmatch._matcher, first pgmatch._source, link text[]
) RETURNS pgmatch._matcher
LANGUAGE plpgsql AS $$
DECLARE
    lost constant text[] := ARRAY(
        SELECT m.field FROM pgmatch._mapped(first) m
        WHERE ARRAY[m.name] = link AND m.field <> ALL (pgmatch._related_fields(matcher_row.id))
          AND NOT EXISTS (SELECT FROM jsonb_each(matcher_row.options) WHERE value ? m.field));
BEGIN
    IF lost <> '{}' AND first.columns - lost <> '{}' THEN
        RAISE NOTICE 'no longer matching on %', link[1];
        UPDATE pgmatch._source SET columns = columns - lost WHERE matcher = matcher_row.id;
        matcher_row.fields := array_remove(matcher_row.fields, lost[1]);
    END IF;
    RETURN matcher_row;
END $$;

-- Opens a matcher for its admin, and keeps its settings as they are until the transaction ends.
CREATE OR REPLACE FUNCTION pgmatch._lock_settings(name text) RETURNS pgmatch._matcher
LANGUAGE sql AS $$
    SELECT * FROM pgmatch._matcher WHERE id = (SELECT (pgmatch._open(_lock_settings.name, 'admin')).id)
    FOR NO KEY UPDATE
$$;

-- The table's name, followed by a field's if the table is there already, as under another filter.
CREATE OR REPLACE FUNCTION pgmatch._name_for(related pgmatch._source) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN EXISTS (SELECT FROM pgmatch._table WHERE (matcher, name) = (related.matcher, relname))
                THEN relname || '_' || (pgmatch._names_in(related.columns))[1] ELSE relname END
    FROM pg_class WHERE oid = related.relation
$$;

CREATE OR REPLACE FUNCTION pgmatch._check_new_related(matcher_row pgmatch._matcher, related pgmatch._source)
RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM pgmatch._fail('duplicate_object', format('%s already gives %L these values', r.relation, matcher_row.name),
                          format('To change them, first call pgmatch.drop_related(%L, %L).', matcher_row.name, r.name))
    FROM pgmatch._related r
    WHERE (r.matcher, r.serves, r.relation, r.key_columns, r.options)
        = (related.matcher, related.serves, related.relation, related.key_columns, related.options)
      AND r.columns ?| pgmatch._names_in(related.columns);
    PERFORM pgmatch._fail('duplicate_object', format('%L already has a table named %L', matcher_row.name, related.name),
                          'Give this one another name with the option {"name": "..."}.')
    FROM pgmatch._sources_and_related() t WHERE (t.matcher, t.name) = (related.matcher, related.name);
    PERFORM pgmatch._fail('feature_not_supported',
        format('column %I of the child table %s is an array', m.name, related.relation),
        'A child table gives one value for each of its rows. Leave this column out.')
    FROM pgmatch._mapped(related) m WHERE related.several AND pgmatch._is_array(related.relation, m.name);
    PERFORM pgmatch._fail('program_limit_exceeded',
        format('a matcher has at most %s related tables', pgmatch._limit('related_tables')), 'Combine some in a view.')
    FROM pgmatch._related r WHERE r.matcher = related.matcher HAVING count(*) >= pgmatch._limit('related_tables');
END $$;

-- Before the first load has ended there is no result to keep serving, so small tables are indexed again at once.
CREATE OR REPLACE FUNCTION pgmatch._load_related(name text) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
BEGIN
    PERFORM pgmatch._sign_new_sources(matcher_row.id);
    IF matcher_row.model IS NULL AND pgmatch._halted(matcher_row) IS NULL
       AND pg_try_advisory_xact_lock(pgmatch._lock_space(), matcher_row.id) THEN
        PERFORM pgmatch._start_run(matcher_row.id, 'rebuild');
        PERFORM pgmatch._index_if_small(matcher_row.id);
    ELSE
        PERFORM pgmatch._ask(matcher_row.id, 'rebuild');
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch.drop_related(name text, related text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    leaving pgmatch._source[] := ARRAY(
        SELECT t FROM pgmatch._sources(name) t WHERE t.serves IS NOT NULL AND related IN (t.name, t.relation_name));
    numbers smallint[] := ARRAY(SELECT number FROM unnest(leaving));
BEGIN
    IF numbers = '{}' THEN
        PERFORM pgmatch._fail('undefined_object', format('matcher %L has no related table named %L', name, related),
            'The view pgmatch.related lists them.');
    END IF;
    -- Waits for the worker's transaction first, so that no lock on the user's table is held meanwhile.
    PERFORM pg_advisory_xact_lock(pgmatch._lock_space(), leaving[1].matcher);
    PERFORM pgmatch._detach(leaving[1].matcher, numbers);
    PERFORM pgmatch._release(t) FROM pgmatch._remove_related(name, numbers) t;
END $$;

-- The fields that only these tables gave go with them. Returns the tables for the caller to release.
CREATE OR REPLACE FUNCTION pgmatch._remove_related(name text, numbers smallint[]) RETURNS SETOF pgmatch._source
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._lock_settings(name);
    lost text[] := pgmatch._related_fields(matcher_row.id);
BEGIN
    numbers := ARRAY(SELECT number FROM pgmatch._related WHERE matcher = matcher_row.id AND number = ANY (numbers));
    IF numbers = '{}' THEN
        RETURN;
    END IF;
    RETURN QUERY SELECT * FROM pgmatch._forget_sources(matcher_row.id, numbers);
    DELETE FROM parts WHERE related = ANY (numbers);
    DELETE FROM part_changes WHERE related = ANY (numbers);
    lost := ARRAY(SELECT unnest(lost) EXCEPT SELECT unnest(pgmatch._related_fields(matcher_row.id))
                  EXCEPT SELECT jsonb_object_keys((pgmatch._source_named(matcher_row, NULL)).columns));
    UPDATE pgmatch._source SET links = links - numbers::text[], columns = columns - lost WHERE matcher = matcher_row.id;
    UPDATE pgmatch._matcher
    SET layout = layout + 1, fields = ARRAY(SELECT f FROM unnest(fields) f WHERE f <> ALL (lost)),
        options = options || (SELECT coalesce(jsonb_object_agg(key, value - lost), '{}') FROM jsonb_each(options)
                              WHERE key IN ('kinds', 'similarities', 'trusted', 'golden'))
    WHERE id = matcher_row.id;
    PERFORM pgmatch._ask(matcher_row.id, 'rebuild');
END $$;
