-- Adding a table to a matcher, and mapping its columns to the matcher's fields.

CREATE OR REPLACE FUNCTION pgmatch.add_source(
    name text, source regclass, mapping jsonb DEFAULT '{}', options jsonb DEFAULT '{}'
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    options := coalesce(options, '{}');
    PERFORM pgmatch._check_options(options, '{source}');
    PERFORM pgmatch._check_table(source, options);
    PERFORM pgmatch._connect(name, source, coalesce(mapping, '{}'), options);
    PERFORM pgmatch._load_last_source(name);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._connect(name text, relation regclass, mapping jsonb, options jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmatch._start_watching(
        pgmatch._add_source(name, relation, mapping, options, pgmatch._let_owner_read(relation)));
END $$;

CREATE OR REPLACE FUNCTION pgmatch._start_watching(source pgmatch._source) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgmatch._make_reader(source);
    IF source.signature IS NOT NULL THEN
        PERFORM pgmatch._attach(source);
    END IF;
END $$;

-- {field: [column, ...]}: all that `mapping` gives a field, in the table's order, or else a column named like it.
CREATE OR REPLACE FUNCTION pgmatch._map_columns(fields text[], relation regclass, mapping jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    columns jsonb;
    listing text := format('The matcher''s columns are: %s.', array_to_string(fields, ', '));
BEGIN
    IF jsonb_typeof(mapping) <> 'object' THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'the mapping must be a JSON object',
            'Its form is {"its column": "matcher''s column"}.');
    END IF;
    PERFORM pgmatch._check_columns(relation, pgmatch._names_in(mapping));
    PERFORM pgmatch._fail('undefined_column', format('the matcher has no column %L', value), listing)
    FROM jsonb_each_text(mapping) WHERE value <> ALL (fields);
    SELECT jsonb_object_agg(field, names) INTO columns
    FROM unnest(fields) field, LATERAL (
        SELECT coalesce(
            array_agg(name ORDER BY at) FILTER (WHERE mapping ->> name = field),
            (array_agg(name ORDER BY name = field DESC, at) FILTER (
                WHERE NOT mapping ? name
                    AND translate(lower(name), ' _-', '') = translate(lower(field), ' _-', '')))[:1])
        FROM unnest(pgmatch._columns_and_paths(relation, pgmatch._names_in(mapping) || fields))
            WITH ORDINALITY c(name, at)) best(names)
    WHERE names IS NOT NULL;
    IF columns IS NULL THEN
        PERFORM pgmatch._fail('undefined_column', format('%s shares no column with the matcher', relation),
            'Map its columns to the matcher''s. ' || listing);
    END IF;
    RETURN columns;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._mapped(source pgmatch._source) RETURNS TABLE (field text, name text, at bigint)
LANGUAGE sql STABLE AS $$
    SELECT f.key, c.* FROM jsonb_each(source.columns) f, jsonb_array_elements_text(f.value) WITH ORDINALITY c
$$;

CREATE OR REPLACE FUNCTION pgmatch._used_columns(source pgmatch._source) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT source.key_columns || pgmatch._steering_columns(source.options)
        || ARRAY(SELECT name FROM pgmatch._mapped(source))
        || ARRAY(SELECT jsonb_array_elements_text(value) FROM jsonb_each(source.links))
$$;

CREATE OR REPLACE FUNCTION pgmatch._add_source(
    name text, relation regclass, mapping jsonb, options jsonb, granted boolean
) RETURNS pgmatch._source
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher pgmatch._matcher;
    first pgmatch._source;
    source pgmatch._source;
BEGIN
    PERFORM pgmatch._check_options(options, '{source}');
    PERFORM pgmatch._check_table(relation, options);
    PERFORM pgmatch._check_columns(relation, pgmatch._steering_columns(options));
    PERFORM pgmatch._check_filter(relation, nullif(options -> 'filter', 'null'));
    SELECT * INTO matcher FROM pgmatch._matcher m WHERE m.name = _add_source.name FOR NO KEY UPDATE;
    SELECT * INTO first FROM pgmatch._source s WHERE s.matcher = matcher.id AND s.number = 1;
    IF matcher.id IS NULL OR first.number IS NOT NULL THEN
        PERFORM pgmatch._open(name, 'admin');
    END IF;
    source.matcher := matcher.id;
    source.number := pgmatch._next_source_number(matcher.id);
    source.name := coalesce(options ->> 'source', (SELECT relname FROM pg_class WHERE oid = relation));
    source.relation := relation;
    source.relation_oid := relation;
    source.relation_name := relation;
    source.key_columns := pgmatch._key_of(relation, options);
    source.key_types := pgmatch._key_types(relation, source.key_columns);
    IF source.number > 1 THEN
        matcher := pgmatch._take_in_aliases(matcher, relation, mapping, source.key_columns || (options ->> 'alias_of'));
    END IF;
    source.columns := pgmatch._map_columns(pgmatch._watched(matcher.fields, matcher.options), relation, mapping);
    source.options := pgmatch._options_of(options, '{source}') - 'source';
    source.granted := granted;
    source.predates_readers := false;
    source.links := '{}';
    source.next_look := pgmatch._next_look(options);
    IF first.options ? 'block_by' AND NOT source.options ? 'block_by' THEN
        PERFORM pgmatch._check_columns(relation, ARRAY[first.options ->> 'block_by']);
        source.options := source.options || jsonb_build_object('block_by', first.options -> 'block_by');
    END IF;
    source.attnums := pgmatch._attnums(relation, pgmatch._used_columns(source));
    -- A temporary matcher's sources have no signature, and are not watched. Others get theirs once attached.
    source.signature := CASE WHEN NOT matcher.options @> '{"temporary": true}' THEN '' END;
    PERFORM pgmatch._check_new_source(matcher, first, source);
    INSERT INTO pgmatch._source VALUES (source.*);
    IF source.number = 1 THEN
        UPDATE pgmatch._matcher SET golden = pgmatch._golden_layout(matcher) WHERE id = matcher.id;
    END IF;
    PERFORM pgmatch._create_views(matcher.id);
    IF source.number = 1 THEN
        PERFORM pgmatch._grant(pgmatch._caller(), 'admin', matcher);
    END IF;
    RETURN source;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._check_new_source(
    matcher_row pgmatch._matcher, first pgmatch._source, source pgmatch._source
) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    rename constant text := 'Give the source another name with the option {"source": "..."}.';
    view text := pgmatch._entities_view(matcher_row.name, source);
BEGIN
    IF EXISTS (SELECT FROM pgmatch._source s WHERE s.matcher = matcher_row.id AND s.relation = source.relation) THEN
        PERFORM pgmatch._fail('duplicate_object',
            format('%s is already a source of %L', source.relation, matcher_row.name),
            'A matcher finds the duplicates within each of its sources.');
    ELSIF EXISTS (SELECT FROM pgmatch._table s WHERE s.matcher = matcher_row.id AND s.name = source.name) THEN
        PERFORM pgmatch._fail('duplicate_object',
            format('%L already has a source named %L', matcher_row.name, source.name),
            rename);
    ELSIF octet_length(view) > 63 THEN
        PERFORM pgmatch._fail('name_too_long', format('the view name %L would be too long', view), rename);
    ELSIF to_regclass(format('pgmatch.%I', view)) IS NOT NULL AND NOT pgmatch._is_placeholder(view) THEN
        PERFORM pgmatch._fail('duplicate_object', format('the view pgmatch.%I already exists', view),
            'Choose another name for the matcher or the source.');
    ELSIF (SELECT count(*) FROM pgmatch._source s WHERE s.matcher = matcher_row.id) >= pgmatch._limit('sources') THEN
        PERFORM pgmatch._fail('program_limit_exceeded',
            format('a matcher has at most %s sources', pgmatch._limit('sources')), 'Combine some into one table.');
    ELSIF source.options @> '{"reference": true}' AND pgmatch._reference(matcher_row.id) IS NOT NULL THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format('%L already has a reference', matcher_row.name),
            'A matcher has one. Give this source the option {"duplicate_free": true}.');
    ELSIF source.options ? 'alias_of' AND NOT source.options @> '{"reference": true}' THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'only a reference can have the option "alias_of"',
            'Give this source the option {"reference": true} too.');
    ELSIF source.options ? 'block_by' AND NOT first.options ? 'block_by' THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'the matcher''s first source has no blocking column',
            'Either every source has one or none does.');
    ELSIF source.options @> '{"imported": true}' AND NOT starts_with(source.relation_name, 'pgmatch_files.') THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'only a table in the schema pgmatch_files can be "imported"',
            'That option marks the copies that pgmatch makes of files. Leave it out.');
    END IF;
END $$;

-- Keeps any run from starting until the transaction ends. False if one is under way, or a worker is slow to let go.
CREATE OR REPLACE FUNCTION pgmatch._hold_if_idle(matcher_id integer) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(pgmatch._lock_space(), matcher_id);
    RETURN NOT EXISTS (SELECT FROM pgmatch._run WHERE matcher = matcher_id);
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- A source that fits into the build in use goes through the queue, so the others are not indexed again. Its entries
-- are not writes, so they raise no flags.
CREATE OR REPLACE FUNCTION pgmatch._load_last_source(name text) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
    origin pgmatch._source := pgmatch._source_named(matcher_row, NULL, pgmatch._next_source_number(matcher_row.id));
    in_use pgmatch._build := pgmatch._build_in_use(matcher_row.id);
    added bigint;
BEGIN
    PERFORM pgmatch._check_key_values(matcher_row, origin);
    PERFORM pgmatch._sign_new_sources(matcher_row.id);
    IF matcher_row.model IS NULL OR in_use.layout IS DISTINCT FROM matcher_row.layout
       OR pgmatch._has_more_rows(origin.relation, greatest(in_use.records - in_use.changes, 0))
       OR NOT pgmatch._hold_if_idle(matcher_row.id) THEN
        PERFORM pgmatch._ask(matcher_row.id, 'rebuild');
        RETURN;
    END IF;
    INSERT INTO queue (source, key, written, compared, layout, digest, block, raw)
    SELECT origin.number, r.key, false, true, matcher_row.layout, pgmatch._digest(r.raw, r.block), r.block, r.raw
    FROM pgmatch._all_rows(origin, in_use.watched) r;
    GET DIAGNOSTICS added = ROW_COUNT;
    UPDATE pgmatch._build
    SET changes = changes + added, files = files || pgmatch._files(matcher_row.id), styles = styles || (
        SELECT i.styles FROM pgmatch._infer_fields(origin, in_use.fields, jsonb_object(in_use.fields, in_use.kinds)) i)
    WHERE (matcher, number) = (matcher_row.id, in_use.number);
    PERFORM pgmatch._ask(matcher_row.id, 'retrain');
END $$;
