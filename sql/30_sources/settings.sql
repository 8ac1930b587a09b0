-- Changing a matcher. Each function only records what is wanted; a worker does the work.

CREATE OR REPLACE FUNCTION pgmatch._demand(name text, access text, action text, model integer DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgmatch._ask((pgmatch._open(name, access)).id, action, model);
END $$;

CREATE OR REPLACE FUNCTION pgmatch.reconcile(name text) RETURNS void
LANGUAGE sql @as_owner@ AS $$ SELECT pgmatch._demand(name, 'admin', 'reconcile') $$;

CREATE OR REPLACE FUNCTION pgmatch.rebuild(name text) RETURNS void
LANGUAGE sql @as_owner@ AS $$ SELECT pgmatch._demand(name, 'admin', 'rebuild') $$;

CREATE OR REPLACE FUNCTION pgmatch.retrain(name text) RETURNS void
LANGUAGE sql @as_owner@ AS $$ SELECT pgmatch._demand(name, 'review', 'retrain') $$;

CREATE OR REPLACE FUNCTION pgmatch.use_model(name text, version integer) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
    fits boolean;
BEGIN
    IF pgmatch._outdated(matcher_row.id, NULL, version) THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state',
            format('model %s of %L was trained by an earlier version of pgmatch, and can no longer score', version,
                name),
            'Its labels and decisions are kept, and pgmatch.retrain makes a new model from them.');
    END IF;
    SELECT (m.fields, m.kinds, coalesce(m.settings ->> 'method', 'model'))
         = (b.fields, b.kinds, coalesce(matcher_row.options ->> 'method', 'model')) INTO fits
    FROM pgmatch._model m JOIN pgmatch._build b ON b.matcher = m.matcher AND b.number = matcher_row.build
    WHERE m.matcher = matcher_row.id AND m.version = use_model.version
    FOR KEY SHARE OF m;  -- against pruning
    IF fits IS NOT TRUE THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format(CASE WHEN FOUND
            THEN 'model %s of %L was trained on other columns or kinds than it has now, or by another method'
            ELSE 'there is no model %s of %L' END, version, name), 'The view pgmatch.models lists the versions.');
    END IF;
    PERFORM pgmatch._ask(matcher_row.id, 'rescore', version);
END $$;

CREATE OR REPLACE FUNCTION pgmatch.set_guard(name text, mode text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT pgmatch.set_options(name, jsonb_build_object('guard', mode))
$$;

CREATE OR REPLACE FUNCTION pgmatch.set_options(name text, options jsonb) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
    given jsonb := options;
    fields text[] := ARRAY(SELECT f FROM unnest(matcher_row.fields) f
        WHERE f <> ALL (pgmatch._texts(given -> 'exclude')));
BEGIN
    PERFORM pgmatch._check_options(given, '{matcher}');
    PERFORM pgmatch._fail('undefined_column', format('%L does not match on a column %L', name, field),
        format('Its columns are: %s.', array_to_string(matcher_row.fields, ', ')))
    FROM unnest(pgmatch._names_in(given -> 'kinds') || pgmatch._names_in(given -> 'similarities')) field
    WHERE field <> ALL (matcher_row.fields);
    UPDATE pgmatch._matcher m
    SET options = pgmatch._options_of(m.options || given, '{matcher,creation}') - 'guard',
        guard = CASE WHEN given ? 'guard' THEN coalesce(given ->> 'guard', 'flag') ELSE m.guard END
    WHERE m.id = matcher_row.id;
    PERFORM pgmatch._fail('invalid_parameter_value', format('the column %L comes from a related table', field),
        'Call pgmatch.drop_related, and add the table again without it.')
    FROM unnest(pgmatch._related_fields(matcher_row.id)) field WHERE field <> ALL (fields);
    IF fields <> matcher_row.fields OR given ?| '{carry,recency}' THEN
        PERFORM pgmatch.set_columns(name, ARRAY(
            SELECT f FROM unnest(fields) f WHERE (pgmatch._source_named(matcher_row, NULL)).columns ? f));
    END IF;
    PERFORM pgmatch._check_settings(m) FROM pgmatch._matcher m WHERE m.id = matcher_row.id;
    PERFORM pgmatch._check_golden_rules(m) FROM pgmatch._matcher m WHERE m.id = matcher_row.id AND given ? 'golden';
    PERFORM pgmatch._ask(matcher_row.id, o.redo) FROM pgmatch._options() o
    WHERE o.redo IS NOT NULL AND given ? o.name AND given -> o.name <> coalesce(matcher_row.options -> o.name, 'null');
END $$;

-- `columns` are the first source's. Further sources keep their mappings, and map new columns by name. The fields that
-- other tables give stay.
CREATE OR REPLACE FUNCTION pgmatch.set_columns(name text, columns text[]) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
    first pgmatch._source := pgmatch._renamed(pgmatch._source_named(matcher_row, NULL));
    elsewhere constant text[] := pgmatch._related_fields(matcher_row.id) || ARRAY(
        SELECT f FROM unnest(matcher_row.fields) f
        WHERE NOT first.columns ? f AND f <> ALL (pgmatch._texts(matcher_row.options -> 'exclude')));
    chosen text[];
    own text[];
    watched text[];
    source pgmatch._source;
    opened text[];
    lacking text;
BEGIN
    -- A renamed column keeps the name of its field.
    columns := ARRAY(SELECT coalesce(first.columns -> c ->> 0, c) FROM unnest(columns) c
                     WHERE (c = ANY (elsewhere)) IS NOT TRUE OR c = ANY (pgmatch._column_names(first.relation))
                        OR first.columns ? c);
    -- Only a table's owner may open a further column to the matcher's readers.
    PERFORM pgmatch._check_owner(first.relation) WHERE NOT columns <@ pgmatch._used_columns(first);
    PERFORM pgmatch._check_columns(first.relation, columns);
    chosen := ARRAY(
        SELECT coalesce((SELECT m.field FROM pgmatch._mapped(first) m WHERE m.name = c), c)
        FROM unnest(pgmatch._columns_and_paths(first.relation, columns)) c WHERE c = ANY (columns));
    PERFORM pgmatch._check_fields(first.relation, chosen, 'Name the columns to use.');
    own := pgmatch._watched(chosen, matcher_row.options);
    chosen := chosen || ARRAY(
        SELECT f FROM unnest(matcher_row.fields) f WHERE f = ANY (elsewhere) AND f <> ALL (chosen));
    watched := pgmatch._watched(chosen, matcher_row.options);
    PERFORM pgmatch._check_columns(first.relation,
        ARRAY(SELECT coalesce(first.columns -> c ->> 0, c) FROM unnest(own) c));
    FOR source IN SELECT * FROM pgmatch._source WHERE matcher = matcher_row.id LOOP
        PERFORM pgmatch._fail('undefined_table', format('the table %s no longer exists', source.relation_name),
                              'Create it again, even empty, and let a worker find it.')
        WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = source.relation);
        source := pgmatch._renamed(source);
        opened := ARRAY(SELECT m.name FROM pgmatch._mapped(source) m) || source.key_columns;
        source.columns := pgmatch._map_columns(CASE source.number WHEN 1 THEN own ELSE watched END, source.relation, (
            SELECT coalesce(jsonb_object_agg(m.name, m.field), '{}') FROM pgmatch._mapped(source) m
            WHERE m.field = ANY (CASE source.number WHEN 1 THEN own ELSE watched END)
                AND m.name = ANY (pgmatch._columns_and_paths(source.relation, ARRAY[m.name]))));
        PERFORM pgmatch._check_owner(source.relation) FROM pgmatch._mapped(source) m WHERE m.name <> ALL (opened);
        PERFORM pgmatch._save_source(source);
        lacking := (SELECT string_agg(c, ', ') FROM unnest(chosen) c WHERE c <> ALL (matcher_row.fields)
            AND NOT source.columns ? c);
        IF lacking IS NOT NULL THEN
            RAISE WARNING 'source % has no column named %', source.name, lacking
            USING HINT = 'If it has one under another name, call pgmatch.set_mapping.';
        END IF;
    END LOOP;
    UPDATE pgmatch._matcher SET fields = chosen, layout = layout + 1 WHERE id = matcher_row.id
    RETURNING * INTO matcher_row;
    PERFORM pgmatch._check_settings(matcher_row);
    PERFORM pgmatch._ask(matcher_row.id, 'rebuild');
END $$;

CREATE OR REPLACE FUNCTION pgmatch.set_mapping(name text, source text, mapping jsonb) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
    changed pgmatch._source := pgmatch._renamed(pgmatch._source_named(matcher_row, source, 2));
BEGIN
    PERFORM pgmatch._check_owner(changed.relation);
    IF changed.number = 1 THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'the first source has no mapping',
            'Call pgmatch.set_columns.');
    END IF;
    changed.columns := pgmatch._map_columns(
        pgmatch._watched(matcher_row.fields, matcher_row.options), changed.relation, coalesce(mapping, '{}'));
    PERFORM pgmatch._save_source(changed);
    UPDATE pgmatch._matcher SET layout = layout + 1 WHERE id = matcher_row.id;
    PERFORM pgmatch._ask(matcher_row.id, 'rebuild');
END $$;

CREATE OR REPLACE FUNCTION pgmatch._set_paused(name text, pause boolean) RETURNS integer
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
BEGIN
    UPDATE pgmatch._matcher SET paused = pause WHERE id = matcher_row.id;
    IF NOT pause THEN
        DELETE FROM pgmatch._fallback WHERE matcher = matcher_row.id;
        PERFORM pgmatch._ask(matcher_row.id, 'reconcile');
    END IF;
    RETURN matcher_row.id;
END $$;

CREATE OR REPLACE FUNCTION pgmatch.pause(name text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT pgmatch._detach(pgmatch._set_paused(name, true))
$$;

-- Attaching waits for the writers in flight, so the reconciliation sees all that was written while paused.
CREATE OR REPLACE FUNCTION pgmatch.resume(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source pgmatch._source;
BEGIN
    FOR source IN SELECT * FROM pgmatch._sources(name) WHERE signature IS NOT NULL LOOP
        source.relation := pgmatch._locate(source);
        IF source.relation IS NULL THEN
            PERFORM pgmatch._fail('undefined_table', format('the table %s no longer exists', source.relation_name),
                'Create it again, or drop the matcher.');
        END IF;
        PERFORM pgmatch._let_owner_read(source.relation);
        PERFORM pgmatch._make_reader(source) WHERE pg_has_role(pgmatch._table_owner(source.relation), 'USAGE');
        PERFORM pgmatch._attach(source);
    END LOOP;
    PERFORM pgmatch._set_paused(name, false);
END $$;
