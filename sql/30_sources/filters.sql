-- A source's filter: which of its rows are matched.

-- A row filter is data and not SQL, since it is evaluated as pgmatch's owner.
CREATE OR REPLACE FUNCTION pgmatch._filter_sql(source pgmatch._source, names jsonb) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT string_agg(format('concat(%s) = ANY (%L::text[])',
        pgmatch._value_sql(source.relation, pgmatch._present_name(names, f.key)),
        ARRAY(SELECT s FROM jsonb_path_query(f.value, '$[*]') v, unnest(pgmatch._spellings(v)) s)), ' AND ')
    FROM jsonb_each(source.options -> 'filter') f
$$;

-- How a column may print a filter's value. A flag is often turned from 1 and 0 into a boolean.
CREATE OR REPLACE FUNCTION pgmatch._spellings(value jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN value = 'null' THEN '{""}' WHEN value IN ('true', '1') THEN '{t,true,1}'
            WHEN value IN ('false', '0') THEN '{f,false,0}' ELSE ARRAY[value #>> '{}'] END;

-- Names a value of the filter that its column can no longer hold, so that its rows would all seem to be gone.
CREATE OR REPLACE FUNCTION pgmatch._filter_problem(relation regclass, filter jsonb) RETURNS text
LANGUAGE sql STABLE STRICT AS $$
    SELECT format('column %I of %s cannot hold the filter''s value %s', f.key, relation, v)
    FROM jsonb_each(filter) f JOIN pg_attribute a ON (a.attrelid, a.attname) = (relation, f.key),
         jsonb_path_query(f.value, '$[*]') v, pgmatch._base_type(relation, f.key) type
    WHERE v <> 'null' AND NOT EXISTS (
        SELECT FROM unnest(pgmatch._spellings(v)) spelling WHERE CASE
            WHEN type = 'boolean'::regtype THEN spelling IN ('t', 'f')
            WHEN type IS NOT NULL THEN pg_input_is_valid(spelling, format_type(type, -1))
            ELSE (SELECT bool_or(enumlabel = spelling) IS NOT FALSE FROM pg_enum WHERE enumtypid = a.atttypid) END)
    LIMIT 1
$$;

CREATE OR REPLACE FUNCTION pgmatch._check_filter(relation regclass, filter jsonb) RETURNS void
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._fail('invalid_parameter_value', problem, 'Give each value as the column prints it.')
    FROM pgmatch._filter_problem(relation, filter) problem WHERE problem IS NOT NULL
$$;

-- Only a table's owner may open further rows to the matcher's readers.
CREATE OR REPLACE FUNCTION pgmatch._store_filter(name text, filter jsonb, source text) RETURNS regclass
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'admin');
    changed pgmatch._source := coalesce(
        (SELECT t FROM pgmatch._sources_and_related() t WHERE (t.matcher, t.name) = (matcher_row.id, source)),
        pgmatch._source_named(matcher_row, source));
    given jsonb := jsonb_build_object('filter', filter);
BEGIN
    PERFORM pgmatch._check_owner(changed.relation);
    PERFORM pgmatch._check_options(given, '{source}');
    changed := pgmatch._renamed(changed);
    changed.options := pgmatch._options_of(changed.options || given, '{source}');
    PERFORM pgmatch._check_columns(changed.relation, pgmatch._steering_columns(changed.options));
    PERFORM pgmatch._check_filter(changed.relation, changed.options -> 'filter');
    PERFORM pgmatch._save_source(changed);
    PERFORM pgmatch._ask(changed.matcher, 'reconcile');
    RETURN changed.relation;
END $$;

-- The lock waits for the writers in flight, whose triggers go by the old filter.
CREATE OR REPLACE FUNCTION pgmatch.set_filter(name text, filter jsonb, source text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
DECLARE
    relation regclass := pgmatch._store_filter(name, filter, source);
BEGIN
    IF pgmatch._takes_triggers(relation) THEN
        EXECUTE format('LOCK TABLE %s IN SHARE MODE', relation);
    END IF;
END $$;
