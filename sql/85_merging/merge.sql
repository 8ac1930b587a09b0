-- Merging an entity's rows into one survivor. All of this runs as the caller.

-- It sets no search_path, so that it can hand on the caller's, which the user's triggers may need.
CREATE OR REPLACE FUNCTION pgmatch.merge(
    name text, entity_id bigint, survivor text DEFAULT NULL, options jsonb DEFAULT '{}'
) RETURNS bigint
LANGUAGE sql AS $$
    SELECT pgmatch._merge(name, entity_id, survivor, coalesce(options, '{}'), pg_catalog.current_setting('search_path'))
$$;

CREATE OR REPLACE FUNCTION pgmatch._merge(name text, entity_id bigint, survivor text, options jsonb, callers_path text)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    source pgmatch._source;
    keys text[];
    made record;
    changed bigint := 0;
    step text;
    changes pgmatch._change[];
BEGIN
    PERFORM pgmatch._check_options(options, '{merge}');
    source := pgmatch._source_to_merge(name, options ->> 'source');
    PERFORM pgmatch._check_merge_options(source, options);
    keys := pgmatch._keys_to_merge(name, source.name, entity_id);
    -- From here on nobody can edit the rows or refer to them, so what is checked next stays true.
    PERFORM pgmatch._lock_source_rows(source, keys, '{}');
    SELECT * INTO made FROM pgmatch._record_merge(name, source.name, entity_id, keys, survivor);

    -- The losers go before the golden values come, which may include a loser's unique email address.
    FOREACH step IN ARRAY '{repoint, soft_delete, delete, copy_golden}'::text[] LOOP
        CONTINUE WHEN step <> 'repoint' AND coalesce(options -> step, 'null') IN ('null', 'false');
        changes := CASE step
            WHEN 'repoint' THEN pgmatch._plan_repointing(source, made.losers, made.survivor, options, callers_path)
            WHEN 'soft_delete' THEN pgmatch._plan_setting(source, made.losers, options -> 'soft_delete')
            WHEN 'delete' THEN pgmatch._plan_deletion(source, made.losers, made.survivor, options, callers_path)
            WHEN 'copy_golden' THEN pgmatch._plan_setting(source, ARRAY[made.survivor], made.golden) END;
        changes := CASE step WHEN 'delete' THEN pgmatch._delete_rows(changes, callers_path)
                             ELSE pgmatch._update_rows(changes, callers_path) END;
        PERFORM pgmatch._fail_on_trigger(relation) FROM unnest(changes) WHERE step = 'repoint' AND before = after;
        PERFORM pgmatch._log_changes(name, made.merge_id, step, changes);
        changed := changed + cardinality(changes);
    END LOOP;
    IF changed = 0 AND made.repeats IS NOT NULL THEN
        PERFORM pgmatch._fail('55M01', format('entity %s is already merged, by merge %s', entity_id, made.repeats),
            'There is nothing more to change.');
    END IF;
    RETURN made.merge_id;
EXCEPTION WHEN integrity_constraint_violation THEN
    DECLARE
        fault_schema text;
        fault_table text;
        detail text;
    BEGIN
        GET STACKED DIAGNOSTICS fault_schema = SCHEMA_NAME, fault_table = TABLE_NAME, detail = PG_EXCEPTION_DETAIL;
        PERFORM pgmatch._fail_on_table(format('entity %s cannot be merged', entity_id), SQLSTATE, SQLERRM, detail,
            fault_schema, fault_table, CASE step
                WHEN 'repoint' THEN 'Remove the rows that conflict, or name their table in the option "leave".'
                WHEN 'copy_golden' THEN 'Delete the losers too, or do without "copy_golden".' END);
    END;
END $$;

-- Raises a constraint's error again, with the table in its message: a unique violation names only its index.
CREATE OR REPLACE FUNCTION pgmatch._fail_on_table(
    deed text, state text, message text, detail text, schema_name text, table_name text, remedy text
) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = state, DETAIL = detail, SCHEMA = schema_name, TABLE = table_name,
        MESSAGE = concat(deed, CASE WHEN table_name <> '' THEN format(' in %I.%I', schema_name, table_name) END,
                         ': ', message),
        HINT = concat_ws(' ', 'Nothing was changed.', remedy);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._check_merge_options(source pgmatch._source, options jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    marks constant text[] := pgmatch._names_in(options -> 'soft_delete');
BEGIN
    PERFORM pgmatch._check_columns(source.relation, marks);
    IF marks <> '{}' AND options @> '{"delete": true}' THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'the options "delete" and "soft_delete" exclude each other',
            'Give one of them.');
    ELSIF marks && pgmatch._fixed_columns(source) THEN
        PERFORM pgmatch._fail('invalid_parameter_value',
            'the option "soft_delete" cannot set a column that is generated, or that identifies a row',
            format('In %s those are: %s.', source.relation, array_to_string(pgmatch._fixed_columns(source), ', ')));
    ELSIF options @> '{"delete": true}' THEN
        -- A merge that its maker could not undo would let them have another role insert rows.
        PERFORM pgmatch._require_privileges(source.relation, '{DELETE, INSERT}');
        PERFORM pgmatch._fail('feature_not_supported',
            format('rows of %s could not be put back into the tables that inherit from it', source.relation),
            'Use the option "soft_delete".')
        FROM pg_class WHERE oid = source.relation AND relkind = 'r' AND oid IN (SELECT inhparent FROM pg_inherits);
    END IF;
END $$;

-- The source's columns that a merge never sets: its key, those that foreign keys refer to, and generated ones.
CREATE OR REPLACE FUNCTION pgmatch._fixed_columns(source pgmatch._source) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT unnest(source.key_columns)
        UNION SELECT unnest(referenced) FROM pgmatch._foreign_keys_to(source.relation)
        UNION SELECT attname::text FROM pg_attribute
        WHERE attrelid = source.relation AND (attgenerated <> '' OR attidentity = 'a') AND NOT attisdropped
        ORDER BY 1)
$$;

-- Locks the source's rows with these ids, and gives their values of `columns`. All of them must be there.
CREATE OR REPLACE FUNCTION pgmatch._lock_source_rows(source pgmatch._source, keys text[], columns text[])
RETURNS pgmatch._change[]
LANGUAGE plpgsql AS $$
DECLARE
    locked constant pgmatch._change[] := ARRAY(SELECT pgmatch._lock_rows(
        source.relation, source.key_columns, false,
        pgmatch._equality_sql(source.key_columns, source.relation, source.key_columns),
        ARRAY(SELECT jsonb_object(source.key_columns, CASE cardinality(source.key_columns)
                  WHEN 1 THEN ARRAY[key] ELSE pgmatch._texts(key::jsonb) END) FROM unnest(keys) key), columns));
BEGIN
    IF cardinality(locked) <> cardinality(keys) THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state',
            format('%s has %s rows for the %s ids %s', source.relation, cardinality(locked), cardinality(keys),
                   array_to_string(keys, ', ')),
            'Rows have been deleted or added since. Let a worker catch up, and look the entity up again.');
    END IF;
    RETURN locked;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._plan_setting(source pgmatch._source, keys text[], settings jsonb)
RETURNS pgmatch._change[]
LANGUAGE sql AS $$
    SELECT ARRAY(SELECT pgmatch._with_after(c, (SELECT jsonb_object_agg(key, value) FROM jsonb_each_text(settings)))
                 FROM unnest(pgmatch._lock_source_rows(source, keys, pgmatch._names_in(settings))) c)
$$;

-- The changes that point every reference to a loser at the survivor.
CREATE OR REPLACE FUNCTION pgmatch._plan_repointing(
    source pgmatch._source, losers text[], survivor text, options jsonb, callers_path text
) RETURNS pgmatch._change[]
LANGUAGE plpgsql AS $$
DECLARE
    left_alone constant regclass[] := ARRAY(
        SELECT pgmatch._table_named(name, callers_path) FROM unnest(pgmatch._texts(options -> 'leave')) name);
    reference record;
    key_columns text[];
    target jsonb;
    found_rows pgmatch._change[];
    changes pgmatch._change[] := '{}';
BEGIN
    FOR reference IN
        SELECT DISTINCT r.*, c.relkind FROM pgmatch._all_references(source, options, callers_path) r
        JOIN pg_class c ON c.oid = r.relation WHERE r.relation <> ALL (left_alone) ORDER BY r.relation, r.columns
    LOOP
        PERFORM pgmatch._require_privileges(reference.relation, '{UPDATE}');
        key_columns := CASE reference.relation WHEN source.relation THEN source.key_columns
                                               ELSE pgmatch._identifying_columns(reference.relation) END;
        SELECT jsonb_object_agg(name, before -> referenced) INTO target
        FROM unnest(pgmatch._lock_source_rows(source, ARRAY[survivor], reference.referenced)),
             unnest(reference.columns, reference.referenced) c(name, referenced);
        -- A foreign key holds in a table's partitions, but not in tables that only inherit from it.
        found_rows := ARRAY(
            SELECT pgmatch._with_after(r, target) FROM pgmatch._lock_rows(
                reference.relation, coalesce(key_columns, pgmatch._writable_columns(reference.relation)),
                key_columns IS NULL, pgmatch._equality_sql(reference.columns, source.relation, reference.referenced),
                ARRAY(SELECT before FROM unnest(pgmatch._lock_source_rows(source, losers, reference.referenced))),
                reference.columns, with_heirs => reference.relkind = 'p') r);
        IF cardinality(found_rows) > 0 AND target @? '$.* ? (@ == null)' THEN
            PERFORM pgmatch._fail('null_value_not_allowed',
                format('rows of %s refer to a loser by %s, which the survivor %s has no value for',
                       reference.relation, array_to_string(reference.referenced, ', '), survivor),
                'Give it one, or choose another survivor.');
        END IF;
        changes := changes || found_rows;
    END LOOP;
    RETURN changes;
END $$;

-- A row that still refers to a loser would go with it, or lose its reference, and the log would not know.
CREATE OR REPLACE FUNCTION pgmatch._plan_deletion(
    source pgmatch._source, losers text[], survivor text, options jsonb, callers_path text
) RETURNS pgmatch._change[]
LANGUAGE sql AS $$
    SELECT pgmatch._fail('dependent_objects_still_exist',
        format('the losers cannot be deleted while rows of %s refer to them', relation),
        'Take that table out of the option "leave", or use "soft_delete". Nothing was changed.')
    FROM unnest(pgmatch._plan_repointing(source, losers, survivor, options - 'leave', callers_path)) LIMIT 1;
    SELECT pgmatch._lock_source_rows(source, losers, pgmatch._writable_columns(source.relation));
$$;
