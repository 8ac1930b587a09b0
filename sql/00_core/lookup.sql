-- Finding a matcher, its tables and the caller's rights on it.

CREATE OR REPLACE FUNCTION pgmatch._fail(condition text, message text, hint text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = condition, MESSAGE = message, HINT = hint;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._schema(matcher integer, build integer DEFAULT NULL) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 'pgmatch_m' || matcher::text || coalesce('_b' || build::text, '')
$$;

-- Makes `records`, `queue` and the like mean this matcher's tables, so that every step is static SQL with cached
-- plans. The caller must have a SET search_path clause, which undoes this when it returns.
CREATE OR REPLACE FUNCTION pgmatch._enter(matcher integer, build integer DEFAULT NULL) RETURNS text
LANGUAGE sql AS $$
    SELECT set_config('search_path', concat_ws(', ',
        'pg_catalog', pgmatch._schema(matcher, build), pgmatch._schema(matcher), 'pgmatch_stubs', 'pg_temp'), true)
$$;

-- Copies template tables into a new schema. A temporary matcher does not outlive a crash, so it needs no WAL.
CREATE OR REPLACE FUNCTION pgmatch._create_tables(matcher integer, build integer, tables text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    schema_name text := pgmatch._schema(matcher, build);
    unlogged text := (SELECT 'UNLOGGED' FROM pgmatch._matcher WHERE id = matcher AND options @> '{"temporary": true}');
    name text;
BEGIN
    EXECUTE format('CREATE SCHEMA %I', schema_name);
    FOREACH name IN ARRAY tables LOOP
        name := ltrim(name, '_');
        EXECUTE format('CREATE %s TABLE %I.%I (LIKE pgmatch.%I INCLUDING ALL)',
                       unlogged, schema_name, name, '_' || name);
        -- LIKE does not copy it, and a published table without one takes no UPDATE or DELETE.
        IF (SELECT relreplident = 'f' FROM pg_class WHERE oid = format('pgmatch.%I', '_' || name)::regclass) THEN
            EXECUTE format('ALTER TABLE %I.%I REPLICA IDENTITY FULL', schema_name, name);
        END IF;
    END LOOP;
    PERFORM pgmatch._close_schema(schema_name);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._drop_schema(schema_name text) RETURNS void
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    EXECUTE format('DROP SCHEMA IF EXISTS %I CASCADE', schema_name);
END $$;

-- The first line of every entry point: finds the matcher, checks the caller's right, and enters it.
CREATE OR REPLACE FUNCTION pgmatch._open(name text, access text) RETURNS pgmatch._matcher
LANGUAGE plpgsql AS $$
DECLARE
    matcher pgmatch._matcher;
BEGIN
    SELECT * INTO matcher FROM pgmatch._matcher m WHERE m.name = _open.name;
    IF NOT FOUND THEN
        PERFORM pgmatch._fail('undefined_object', format('there is no matcher named %L', name),
            'The view pgmatch.status lists them, and pgmatch.create_matcher makes one.');
    ELSIF NOT pgmatch._may(name, access) THEN
        PERFORM pgmatch._fail('insufficient_privilege',
            format('role %I lacks %s access to matcher %L', pgmatch._caller(), access, name),
            format('Its administrator can run: SELECT pgmatch.grant_access(%L, %L, %L);',
                   pgmatch._caller(), access, name));
    END IF;
    PERFORM pgmatch._enter(matcher.id, matcher.build);
    RETURN matcher;
END $$;

-- A source by name. With no name, the source at this position, or the last one if there are fewer.
CREATE OR REPLACE FUNCTION pgmatch._source_named(matcher pgmatch._matcher, name text, fallback integer DEFAULT 1)
RETURNS pgmatch._source
LANGUAGE plpgsql STABLE AS $$
DECLARE
    source pgmatch._source;
BEGIN
    SELECT * INTO source FROM pgmatch._source s
    WHERE s.matcher = (_source_named.matcher).id AND coalesce(s.name = _source_named.name, s.number IN (
        SELECT o.number FROM pgmatch._source o WHERE o.matcher = s.matcher ORDER BY o.number LIMIT fallback))
    ORDER BY s.number DESC LIMIT 1;
    IF NOT FOUND THEN
        PERFORM pgmatch._fail('undefined_object', format('matcher %L has no source named %L', matcher.name, name),
            'The view pgmatch.sources lists them.');
    END IF;
    RETURN source;
END $$;

-- Whether the user has said that no two rows of the source are the same thing.
CREATE OR REPLACE FUNCTION pgmatch._declared_free(matcher_options jsonb, number smallint, source_options jsonb)
RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT source_options @> '{"duplicate_free": true}' OR source_options @> '{"reference": true}'
        OR coalesce(split_part(matcher_options ->> 'links', '-to-', number) = 'one', false)
$$;

-- NULL if the matcher has none.
CREATE OR REPLACE FUNCTION pgmatch._reference(matcher_id integer) RETURNS smallint
LANGUAGE sql STABLE AS $$
    SELECT number FROM pgmatch._source WHERE matcher = matcher_id AND options @> '{"reference": true}'
$$;

-- The sources that a record of this source is compared with.
CREATE OR REPLACE FUNCTION pgmatch._targets(matcher_id integer, source smallint) RETURNS smallint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT s.number FROM pgmatch._source s JOIN pgmatch._matcher m ON m.id = s.matcher
        WHERE m.id = matcher_id AND (s.number IS DISTINCT FROM source OR NOT (
            m.options @> '{"across_only": true}' OR pgmatch._declared_free(m.options, s.number, s.options)))
        ORDER BY 1);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._ask(matcher integer, action text, model integer DEFAULT NULL) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO pgmatch._request (matcher, action, model) VALUES (matcher, action, model)
$$;

-- The first half of the advisory lock on a matcher. Tasks of a run share it; all else that writes takes it alone.
CREATE OR REPLACE FUNCTION pgmatch._lock_space() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT x'70676d74'::integer $$;

CREATE OR REPLACE FUNCTION pgmatch._build_numbered(matcher_id integer, wanted integer) RETURNS pgmatch._build
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT b FROM pgmatch._build b WHERE (matcher, number) = (matcher_id, wanted));
END $$;

CREATE OR REPLACE FUNCTION pgmatch._build_in_use(matcher_id integer) RETURNS pgmatch._build
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT b FROM pgmatch._build b JOIN pgmatch._matcher m ON (m.id, m.build) = (b.matcher, b.number)
            WHERE m.id = matcher_id);
END $$;

-- TRUNCATE would wait for any reader of the table, and pg_dump is one for as long as it runs.
CREATE OR REPLACE FUNCTION pgmatch._empty(name text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('LOCK TABLE %1$I NOWAIT; TRUNCATE %1$I', name);
EXCEPTION WHEN lock_not_available THEN
    EXECUTE format('DELETE FROM %I', name);
END $$;
