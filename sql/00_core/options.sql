-- Limits and options: what each is, and the check of what a user gives.

CREATE OR REPLACE FUNCTION pgmatch._limit(name text) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE name
        WHEN 'value_length' THEN 2000    -- characters of a value that are compared
        WHEN 'values' THEN 64            -- of one cell that are compared
        WHEN 'columns' THEN 200
        WHEN 'sources' THEN 32
        WHEN 'related_tables' THEN 32
        WHEN 'k' THEN 100
        WHEN 'dimensions' THEN 4000      -- of an embedding
        WHEN 'name_length' THEN 48
        WHEN 'guarded_rows' THEN 100     -- a larger statement in `flag` mode only queues
        WHEN 'serializable_rows' THEN 1000 -- that such a transaction may write and still be judged at commit
        WHEN 'indexed_at_once' THEN 2000 -- a table this small can be searched as soon as its matcher is made
        WHEN 'attempts' THEN 7           -- before a queued row is parked
        WHEN 'task_attempts' THEN 3
        WHEN 'household_size' THEN 12     -- an address with more people, or
        WHEN 'household_surnames' THEN 4  -- with more surnames, is an office, a care home or a block of flats
        WHEN 'scanned_keys' THEN 2000000 -- that one task of the scan holds
        WHEN 'trained_whole' THEN 150000 -- records; training draws a sample of more
        WHEN 'scored_whole' THEN 1200000 -- records that one task scores
        WHEN 'runners_up' THEN 5
        WHEN 'models' THEN 50            -- the newest ones of a matcher, which are kept
        WHEN 'silent_records' THEN 100000 -- a side of a link this large, and
        WHEN 'silent_ratio' THEN 20       -- so many times the rest, need not seek candidates
    END
$$;

-- `test` is a JSON path that a valid value satisfies; `redo` is the work that a change to it needs.
CREATE OR REPLACE FUNCTION pgmatch._options()
RETURNS TABLE (name text, scope text, type text, test text, expected text, redo text)
LANGUAGE sql STABLE AS $$
    VALUES
    ('exclude', 'matcher', 'array', '!exists($[*] ? (@.type() != "string"))', 'a list of column names', 'rebuild'),
    ('kinds', 'matcher', 'object', '!exists($.* ? (@.type() != "string"))', '{"column": "kind"}', 'rebuild'),
    ('similarities', 'matcher', 'object', 'strict !exists($.* ? (@.type() != "array"))',
        '{"column": ["similarity", ...]}', 'retrain'),
    ('threshold', 'matcher', 'number', '$ > 0 && $ < 1', 'a number between 0 and 1', 'relink'),
    ('k', 'matcher', 'number', format('$ >= 1 && $ <= %s && $ == $.floor()', pgmatch._limit('k')),
        format('a whole number from 1 to %s', pgmatch._limit('k')), 'rebuild'),
    ('channels', 'matcher', 'array', '$.size() > 0', 'a list of candidate channels', 'rebuild'),
    ('across_only', 'matcher', 'boolean', NULL, 'true or false', 'rebuild'),
    ('links', 'matcher', 'string', '$ like_regex "^(one|many)-to-(one|many)$"',
        'one-to-one, one-to-many, many-to-one or many-to-many', 'retrain'),
    ('rank_features', 'matcher', 'boolean', NULL, 'true or false', 'retrain'),
    ('trusted', 'matcher', 'object', 'strict !exists($.* ? (@.type() != "string" || !(@ like_regex "^(force|forbid|both)$")))',
        '{"column": "force", "forbid" or "both"}', 'rebuild'),
    ('method', 'matcher', 'string', '$ like_regex "^(model|tfidf|dbscan)$"', 'model, tfidf or dbscan', 'rebuild'),
    ('embedding_model', 'matcher', 'string', '$ != ""', 'a sentence-transformers model''s hub name or folder', 'rebuild'),
    ('distance', 'matcher', 'string', '$ like_regex "^(cosine|l2)$"', 'cosine or l2', 'relink'),
    ('epsilon', 'matcher', 'number', '$ > 0 && $ < 0.98', 'a distance between 0 and 0.98', 'relink'),
    ('min_size', 'matcher', 'number', format('$ >= 2 && $ <= %s && $ == $.floor()', pgmatch._limit('k')),
        format('a whole number from 2 to %s', pgmatch._limit('k')), 'rebuild'),
    ('guard', 'matcher', 'string', '$ like_regex "^(off|flag|warn|reject)$"', 'off, flag, warn or reject', NULL),
    ('guard_threshold', 'matcher', 'number', '$ > 0 && $ < 1', 'a number between 0 and 1', NULL),
    ('auto_retrain', 'matcher', 'boolean', NULL, 'true or false', NULL),
    ('range_size', 'matcher', 'number', '$ >= 100 && $ == $.floor()', 'a whole number of at least 100', NULL),
    ('golden', 'matcher', 'object',
        '!exists($.* ? (!(@.type() == "string" && @ like_regex "^(most_frequent|most_recent|longest|union)$" '
        '|| exists(@.source))))',
        '{"column": "most_frequent", "most_recent", "longest", "union" or {"source": "name"}}', 'relink'),
    ('carry', 'matcher', 'array', '!exists($[*] ? (@.type() != "string"))', 'a list of column names', 'rebuild'),
    ('recency', 'matcher', 'string', NULL, 'a column name', 'rebuild'),
    ('source', 'merge', 'string', NULL, 'a source''s name', NULL),
    ('delete', 'merge', 'boolean', NULL, 'true or false', NULL),
    ('soft_delete', 'merge', 'object', 'exists($.*)', '{"column": value}', NULL),
    ('copy_golden', 'merge', 'boolean', NULL, 'true or false', NULL),
    ('leave', 'merge', 'array', '!exists($[*] ? (@.type() != "string"))', 'a list of tables', NULL),
    ('references', 'merge', 'object', '!exists($.*[*] ? (@.type() != "string"))', '{"table": "column"}', NULL),
    ('temporary', 'creation', 'boolean', NULL, 'true or false', NULL),
    ('source', 'source', 'string', '$ != ""', 'a name', NULL),
    ('key', 'source', 'array', '$.size() > 0 && !exists($[*] ? (@.type() != "string"))',
        'a list of column names', NULL),
    ('interval', 'source', 'string', NULL, 'a time, such as "5 minutes"', NULL),
    ('filter', 'source', 'object', '!exists($.*[*] ? (@.type() == "object"))',
        '{"column": value, list of values or null}', NULL),
    ('block_by', 'source', 'string', NULL, 'a column name', NULL),
    ('duplicate_free', 'source', 'boolean', NULL, 'true or false', NULL),
    ('reference', 'source', 'boolean', NULL, 'true or false', NULL),
    ('alias_of', 'source', 'string', NULL, 'a column name', NULL),
    ('row_security', 'source', 'boolean', NULL, 'true or false', NULL),
    ('imported', 'source', 'boolean', NULL, 'true or false', NULL),
    ('name', 'related', 'string', '$ != ""', 'a name', NULL),
    ('foreign_key', 'related', NULL, '!exists($[*] ? (@.type() != "string"))',
        'a constraint''s name, or its columns', NULL),
    ('on', 'related', 'object', 'strict exists($.*) && !exists($.* ? (@.type() != "string"))',
        '{"its column": "the source''s column"}', NULL),
    ('mapping', 'related', 'object', 'strict !exists($.* ? (@.type() != "string" || !(@ like_regex "^.{1,63}$")))',
        '{"its column": "matcher''s column"}', NULL)
$$;

-- A related table takes a few options of sources and matchers besides its own.
CREATE OR REPLACE FUNCTION pgmatch._in_scope(name text, scope text, scopes text[]) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT scope = ANY (scopes) OR 'related' = ANY (scopes) AND name IN ('source', 'filter', 'row_security', 'kinds')
$$;

-- Checks every given option against those that `scopes` allow. A null stands for the default.
CREATE OR REPLACE FUNCTION pgmatch._check_options(options jsonb, scopes text[]) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    bad record;
BEGIN
    IF jsonb_typeof(options) IS DISTINCT FROM 'object' THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'options must be a JSON object',
            'For example: ''{"block_by": "tenant"}''.');
    END IF;
    SELECT given.key, given.value, known.expected INTO bad
    FROM jsonb_each(options) given
    LEFT JOIN pgmatch._options() known ON known.name = given.key AND pgmatch._in_scope(known.name, known.scope, scopes)
    WHERE known.name IS NULL OR given.value <> 'null'
        AND (jsonb_typeof(given.value) <> known.type OR (given.value @@ known.test::jsonpath) IS FALSE);
    IF FOUND AND bad.expected IS NULL THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format('%L is not an option here', bad.key),
            'Choose from: ' || (SELECT string_agg(name, ', ' ORDER BY name) FROM pgmatch._options()
                                WHERE pgmatch._in_scope(name, scope, scopes)) || '.');
    ELSIF FOUND THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format('option %L cannot be %s', bad.key, bad.value),
            format('It takes %s.', bad.expected));
    END IF;
    SELECT value INTO bad FROM jsonb_each_text(nullif(options -> 'kinds', 'null'))
    WHERE value <> ALL (pgmatch._kinds());
    IF FOUND THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format('%L is not a kind of column', bad.value),
            format('Choose from: %s.', array_to_string(pgmatch._kinds(), ', ')));
    END IF;
END $$;

-- Checks that a matcher's options agree with each other and with its fields.
CREATE OR REPLACE FUNCTION pgmatch._check_settings(matcher_row pgmatch._matcher) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM pgmatch._chosen_channels(pgmatch._plan_options(matcher_row.options));
    PERFORM pgmatch._fail('undefined_column',
        format('the trusted column %L is not one that %L matches on', name, matcher_row.name),
        format('Add it to the matcher''s columns, which are: %s.', array_to_string(matcher_row.fields, ', ')))
    FROM unnest(pgmatch._names_in(matcher_row.options -> 'trusted')) name WHERE name <> ALL (matcher_row.fields);
    IF matcher_row.options @> '{"method": "dbscan"}' THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'the method dbscan takes no threshold',
            'Set "epsilon", and set "threshold" to null.') WHERE matcher_row.options ? 'threshold';
    ELSE
        PERFORM pgmatch._fail('invalid_parameter_value', format('option %L belongs to the method dbscan', name),
            'Set "method" to "dbscan", or that option to null.')
        FROM unnest('{epsilon,distance,min_size}'::text[]) name WHERE matcher_row.options ? name;
    END IF;
END $$;

-- The options with the candidates that others among them imply. DBSCAN must see enough neighbours to count them.
CREATE OR REPLACE FUNCTION pgmatch._plan_options(options jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT options || CASE
        WHEN options @> '{"method": "dbscan"}' THEN jsonb_build_object(
            'channels', coalesce(options -> 'channels', '[]') || '"semantic"',
            'k', greatest(coalesce((options -> 'k')::integer, 10), (options -> 'min_size')::integer))
        WHEN options ? 'embedding_model' THEN jsonb_build_object(
            'channels', coalesce(options -> 'channels', '["keys"]') || '"semantic"')
        ELSE '{}' END
$$;

-- The lowest score that joins two records, or NULL if the model chooses it. DBSCAN's scores are cosines of unit
-- vectors, whose L2 distance is the root of twice their cosine distance.
CREATE OR REPLACE FUNCTION pgmatch._chosen_threshold(options jsonb) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN options @> '{"method": "dbscan"}' THEN 1 - coalesce(
        CASE WHEN options @> '{"distance": "l2"}' THEN (options -> 'epsilon')::float8 ^ 2 / 2
             ELSE (options -> 'epsilon')::float8 END, 0.1)
    ELSE (options -> 'threshold')::float8 END
$$;

CREATE OR REPLACE FUNCTION pgmatch._options_of(options jsonb, scopes text[]) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_object_agg(given.key, given.value), '{}')
    FROM jsonb_each(options) given JOIN pgmatch._options() known ON known.name = given.key
    WHERE known.scope = ANY (scopes) AND given.value <> 'null'
$$;

CREATE OR REPLACE FUNCTION pgmatch._texts(list jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ARRAY(SELECT jsonb_array_elements_text(nullif(list, 'null')))
$$;

CREATE OR REPLACE FUNCTION pgmatch._names_in(object jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ARRAY(SELECT jsonb_object_keys(nullif(object, 'null')))
$$;

-- The columns that decide whether and where a row is matched.
CREATE OR REPLACE FUNCTION pgmatch._steering_columns(options jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT array_remove(pgmatch._names_in(options -> 'filter') || ARRAY[options ->> 'block_by', options ->> 'alias_of'],
                        NULL)
$$;
