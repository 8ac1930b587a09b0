-- A source's key: choosing it, and checking it where no constraint does.

CREATE OR REPLACE FUNCTION pgmatch._unique_keys(relation regclass)
RETURNS TABLE (columns text[], is_primary boolean, never_null boolean, textual boolean, index oid)
LANGUAGE sql STABLE AS $$
    SELECT array_agg(a.attname::text COLLATE "default" ORDER BY k.position), i.indisprimary, bool_and(a.attnotnull),
           bool_or(a.attcollation <> 0), i.indexrelid
    FROM pg_index i, unnest((i.indkey::smallint[])[:i.indnkeyatts - 1]) WITH ORDINALITY k(attnum, position),
        pg_attribute a
    WHERE i.indrelid = relation AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
      AND (a.attrelid, a.attnum) = (relation, k.attnum)
    GROUP BY i.indexrelid, i.indisprimary
$$;

-- The option `key`, else the primary key, else the unique index that looks most like one. NULL if there is none.
CREATE OR REPLACE FUNCTION pgmatch._key_of(relation regclass, options jsonb DEFAULT '{}') RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT coalesce(nullif(pgmatch._texts(options -> 'key'), '{}'), (
        SELECT columns FROM pgmatch._unique_keys(relation)
        ORDER BY is_primary DESC, never_null DESC, cardinality(columns), textual, index LIMIT 1))
$$;

CREATE OR REPLACE FUNCTION pgmatch._is_unique(relation regclass, columns text[]) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pgmatch._unique_keys(relation) k WHERE k.columns <@ _is_unique.columns);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._check_key(relation regclass, options jsonb) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    key text[] := pgmatch._key_of(relation, options);
BEGIN
    IF key IS NULL THEN
        PERFORM pgmatch._fail('invalid_table_definition', format('%s has no primary key or unique index', relation),
            'Name the columns that tell its rows apart, with an option such as {"key": ["id"]}.');
    END IF;
    PERFORM pgmatch._check_columns(relation, key);
    PERFORM pgmatch._fail('invalid_parameter_value', format('the key cannot hold %L', name),
        'It takes whole columns, each once.')
    FROM unnest(key) name GROUP BY name HAVING count(*) > 1 OR pgmatch._is_path(relation, name);
END $$;

-- Whether the source must be read now and then: no trigger sees its changes, or no index keeps its key unique.
CREATE OR REPLACE FUNCTION pgmatch._needs_looks(source pgmatch._source) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT source.serves IS NULL
       AND NOT (pgmatch._takes_triggers(source.relation) AND pgmatch._is_unique(source.relation, source.key_columns))
$$;

CREATE OR REPLACE FUNCTION pgmatch._next_look(options jsonb) RETURNS timestamptz
LANGUAGE sql AS $$ SELECT clock_timestamp() + coalesce(options ->> 'interval', '1 minute')::interval $$;

CREATE OR REPLACE FUNCTION pgmatch._check_interval(options jsonb) RETURNS void
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._fail('invalid_parameter_value', format('option ''interval'' cannot be %L', given),
                         'It takes a time from 1 second to 100 years, such as "5 minutes".')
    FROM (SELECT options ->> 'interval') o(given)
    WHERE CASE WHEN pg_input_is_valid(given, 'interval') THEN given::interval NOT BETWEEN '1 second' AND '100 years'
               ELSE given IS NOT NULL END
$$;

-- Reads the whole source, and fails if its key repeats. Gives a checksum of its rows, or NULL if it has none.
CREATE OR REPLACE FUNCTION pgmatch._survey(source pgmatch._source, fields text[]) RETURNS numeric
LANGUAGE plpgsql SET work_mem = '64MB' AS $$
DECLARE
    seen record;
BEGIN
    SELECT * INTO seen FROM pgmatch._query(source.relation, format(
        'SELECT min(key) FILTER (WHERE copies > 1) AS repeated, sum(checksum) AS checksum
         FROM (SELECT key, count(*) AS copies, min(hashtextextended(key, pgmatch._digest(raw, block))) AS checksum
               FROM (%s) r GROUP BY key) k',
        pgmatch._rows_sql(source, fields, source.relation || ' t'))) AS r(repeated text, checksum numeric);
    IF seen.repeated IS NOT NULL THEN
        PERFORM pgmatch._fail('23M03',
            format('the key (%s) of %s is not unique: %L repeats',
                   array_to_string(source.key_columns, ', '), source.relation, left(seen.repeated, 100)),
            'Remove the repeated rows, or name other columns with the option "key".');
    END IF;
    RETURN seen.checksum;
END $$;

-- Refuses a new source whose key repeats or is empty somewhere. Later, a row with no key is simply not matched.
CREATE OR REPLACE FUNCTION pgmatch._check_key_values(matcher pgmatch._matcher, source pgmatch._source) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    empty text := (SELECT string_agg(format('num_nulls(t.%I) > 0', attname), ' OR ') FROM pg_attribute
                   WHERE attrelid = source.relation AND attname = ANY (source.key_columns) AND NOT attnotnull);
BEGIN
    IF pgmatch._needs_looks(source) THEN
        PERFORM pgmatch._survey(source, pgmatch._watched(matcher.fields, matcher.options));
    END IF;
    IF empty IS NOT NULL THEN
        PERFORM pgmatch._fail('not_null_violation',
            format('the key (%s) of %s is null in some rows', array_to_string(source.key_columns, ', '),
                source.relation),
            'Fill it in, or name other columns with the option "key".')
        FROM pgmatch._query(source.relation, format('SELECT 1 AS one FROM %s t WHERE %s LIMIT 1', source.relation,
            concat_ws(' AND ', '(' || empty || ')', pgmatch._filter_sql(source, pgmatch._current_columns(source)))))
            AS r(one integer);
    END IF;
END $$;

-- Whether the queue holds more insertions under some key than it has room for.
CREATE OR REPLACE FUNCTION pgmatch._key_may_repeat(origin pgmatch._source) RETURNS boolean
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM queue q WHERE q.source = origin.number AND q.written AND NOT q.compared AND NOT q.superseded
        GROUP BY q.key
        HAVING count(*) FILTER (WHERE q.replaces IS NULL) - count(*) FILTER (WHERE q.gone)
               + (SELECT count(*) FROM members m WHERE (m.key, m.source) = (q.key, origin.number)) > 1);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._look_is_due(source pgmatch._source) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pgmatch._needs_looks(source) THEN
        RETURN false;
    ELSIF coalesce(source.next_look <= clock_timestamp(), true) THEN
        RETURN true;
    ELSIF EXISTS (SELECT FROM pgmatch._run WHERE matcher = source.matcher) THEN
        RETURN false;
    END IF;
    RETURN pgmatch._read_is_asked_for(source.matcher) OR pgmatch._key_may_repeat(source);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._read_is_asked_for(matcher_id integer) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM pgmatch._request WHERE matcher = matcher_id AND action IN ('reconcile', 'rebuild'))
$$;

-- Checks the key, and asks for a reconciliation if a view's rows differ from the records. What else goes wrong is
-- reported by its code alone, since the server's message may quote a value that the matcher's readers must not see.
CREATE OR REPLACE FUNCTION pgmatch._look_at(origin pgmatch._source) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    owning pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = origin.matcher);
    checksum numeric;
BEGIN
    PERFORM pgmatch._hold(origin.relation);
    BEGIN
        checksum := pgmatch._survey(origin, pgmatch._watched(owning.fields, owning.options));
    EXCEPTION
        WHEN lock_not_available OR deadlock_detected THEN RAISE;
        WHEN SQLSTATE '23M03' THEN RAISE EXCEPTION '%', SQLERRM;
        WHEN OTHERS THEN
            RAISE EXCEPTION 'reading % fails with SQLSTATE %; select from it to see why', origin.relation, SQLSTATE;
    END;
    IF pgmatch._takes_triggers(origin.relation) OR owning.model IS NULL THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM queue WHERE source = origin.number) OR checksum IS DISTINCT FROM (
        SELECT sum(hashtextextended(key, digest)) FROM records WHERE source = origin.number) THEN
        PERFORM pgmatch._ask(origin.matcher, 'reconcile')
        WHERE NOT EXISTS (SELECT FROM pgmatch._run WHERE matcher = origin.matcher);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch.set_interval(name text, every interval, source text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    changed pgmatch._source := pgmatch._source_named(pgmatch._open(name, 'admin'), source);
    given jsonb := jsonb_build_object('interval', every::text);
BEGIN
    PERFORM pgmatch._check_interval(given);
    UPDATE pgmatch._source s
    SET options = pgmatch._options_of(s.options || given, '{source}'), next_look = pgmatch._next_look(given)
    WHERE (s.matcher, s.number) = (changed.matcher, changed.number);
END $$;
