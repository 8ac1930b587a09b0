-- Runs: a first load, rebuild or retraining, cut into tasks. Each task is one transaction, so any worker can take
-- one, and a run that is killed goes on from the last that committed. A step starts when the one before has ended.

CREATE OR REPLACE FUNCTION pgmatch._steps() RETURNS TABLE (number smallint, name text, ranged boolean, in_sql boolean)
LANGUAGE sql IMMUTABLE AS $$
    SELECT (row_number() OVER ())::smallint, * FROM (VALUES
        ('read', false, true), ('normalise', true, true), ('plan', false, true), ('count', true, true),
        ('freeze', false, true), ('keys', true, true), ('index', false, true), ('prepare', false, false),
        ('embed', true, false), ('graph', false, true),
        ('candidates', true, true), ('train', false, false), ('score', true, false), ('link', false, false)) s
$$;

-- The kinds that are not settled in `known` ({field: kind}), and {source number: [style of each field]}.
CREATE OR REPLACE FUNCTION pgmatch._infer_fields(
    source pgmatch._source, fields text[], known jsonb, OUT kinds jsonb, OUT styles jsonb
)
LANGUAGE sql AS $$
    SELECT jsonb_strip_nulls(jsonb_object_agg(f.name, i.kind)),
           jsonb_build_object(source.number, jsonb_agg(i.style ORDER BY f.position))
    FROM unnest(fields) WITH ORDINALITY f(name, position)
    LEFT JOIN pgmatch._infer(
        source.relation,
        ARRAY(SELECT source.columns -> n ->> 0 FROM unnest(fields) n WHERE source.columns ? n),
        (SELECT jsonb_object_agg(m.name, known -> m.field) FROM pgmatch._mapped(source) m WHERE known ? m.field)
    ) i ON i.name = source.columns -> f.name ->> 0
$$;

-- Kinds and styles are inferred for every build, since a table that began empty has values to go by later.
CREATE OR REPLACE FUNCTION pgmatch._add_build(owner pgmatch._matcher) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    number integer := (SELECT coalesce(max(b.number), 0) + 1 FROM pgmatch._build b WHERE matcher = owner.id);
    known jsonb := pgmatch._chosen_kinds(owner.fields, owner.options);
    read_as jsonb := '{}';
    source pgmatch._source;
    kind_list text[];
BEGIN
    FOR source IN SELECT * FROM pgmatch._source s WHERE matcher = owner.id ORDER BY s.number LOOP
        SELECT known || i.kinds, read_as || i.styles INTO known, read_as
        FROM pgmatch._infer_fields(source, owner.fields, known) i;
    END LOOP;
    kind_list := ARRAY(SELECT known ->> name FROM unnest(owner.fields) name);
    INSERT INTO pgmatch._build (matcher, number, fields, kinds, styles, weights, forcing, forbidding, embedding_model, roles)
    VALUES (owner.id, number, owner.fields, kind_list, read_as, pgmatch._prior_weights(kind_list),
            pgmatch._trusted_to(owner, 'force'), pgmatch._trusted_to(owner, 'forbid'), owner.options ->> 'embedding_model',
            pgmatch._infer_roles(owner.fields, kind_list));
    PERFORM pgmatch._create_tables(owner.id, number,
                                   '{records,identities,staged,covered,pairs,scored}' || pgmatch._build_tables());
    RETURN number;
END $$;

-- Puts off a retraining until the entries queued before it are absorbed, so that it sees their rows and labels.
CREATE OR REPLACE FUNCTION pgmatch._put_off_retraining(owner pgmatch._matcher) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    last bigint := coalesce(owner.horizon, (SELECT max(id) FROM queue));
BEGIN
    IF NOT EXISTS (SELECT FROM queue WHERE id <= last AND attempts < pgmatch._limit('attempts')) THEN
        RETURN false;
    END IF;
    UPDATE pgmatch._matcher SET horizon = last WHERE id = owner.id AND horizon IS NULL;
    PERFORM pgmatch._ask(owner.id, 'retrain');
    RETURN true;
END $$;

-- Takes the place of any run in progress. The caller holds the matcher's lock alone.
CREATE OR REPLACE FUNCTION pgmatch._start_run(matcher_id integer, action text, model integer DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = matcher_id);
    build integer := CASE action WHEN 'rebuild' THEN pgmatch._add_build(owner) ELSE owner.build END;
BEGIN
    PERFORM pgmatch._enter(matcher_id, build);
    IF action = 'retrain' AND pgmatch._put_off_retraining(owner) THEN
        RETURN;
    END IF;
    UPDATE pgmatch._matcher SET horizon = NULL WHERE id = matcher_id AND horizon IS NOT NULL;
    DELETE FROM pgmatch._run WHERE matcher = matcher_id;
    INSERT INTO pgmatch._run (matcher, action, build, model)
    VALUES (matcher_id, action, build, CASE WHEN action IN ('rescore', 'relink') THEN coalesce(model, owner.model) END);
    IF action = 'rebuild' THEN
        PERFORM pgmatch._look_back(b, ARRAY(SELECT id FROM queue)) FROM pgmatch._build b
        WHERE (b.matcher, b.number) = (matcher_id, owner.build) AND owner.model IS NOT NULL;
        PERFORM pgmatch._add_tasks(matcher_id, '{read}', '{}');
    ELSE
        PERFORM pgmatch._clear_work();
        IF action = 'relink' THEN
            PERFORM pgmatch._add_tasks(matcher_id, '{link}', '{}');
        ELSE
            -- A source that came through the queue may have outgrown exact search.
            PERFORM pgmatch._add_tasks(matcher_id, '{graph}', '{}') WHERE EXISTS (SELECT FROM vectors);
            PERFORM pgmatch._add_matching(matcher_id, pgmatch._silent_source(owner, action <> 'rescore'));
        END IF;
    END IF;
END $$;

-- The source that need not seek candidates, if any: the reference, or a far larger side of a link. The few candidates
-- of a record cannot hold many duplicates, so that side must have none: `hoping` leaves it to training to confirm.
CREATE OR REPLACE FUNCTION pgmatch._silent_source(owner pgmatch._matcher, hoping boolean) RETURNS smallint
LANGUAGE plpgsql AS $$
BEGIN
    IF pgmatch._reference(owner.id) IS NOT NULL OR (SELECT count(*) FROM pgmatch._source WHERE matcher = owner.id) = 1 THEN
        RETURN pgmatch._reference(owner.id);
    END IF;
    RETURN (
        SELECT s.number
        FROM (SELECT source, count(*) AS size, sum(count(*)) OVER () AS total FROM records GROUP BY source) r
        JOIN pgmatch._source s ON (s.matcher, s.number) = (owner.id, r.source)
        WHERE size >= greatest(pgmatch._limit('silent_records'), pgmatch._limit('silent_ratio') * (total - size))
          AND (pgmatch._declared_free(owner.options, s.number, s.options)
               OR hoping AND owner.options @> '{"across_only": true}' AND NOT owner.options ? 'links'));
END $$;

-- The steps from candidates on, in place of any that the run had.
CREATE OR REPLACE FUNCTION pgmatch._add_matching(matcher_id integer, silent_source smallint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    run pgmatch._run;
BEGIN
    UPDATE pgmatch._run SET silent = silent_source WHERE matcher = matcher_id RETURNING * INTO run;
    DELETE FROM pgmatch._task WHERE matcher = matcher_id AND step >= (SELECT number FROM pgmatch._steps() WHERE name = 'candidates');
    PERFORM pgmatch._add_tasks(
        matcher_id, '{candidates,score,link}' || CASE WHEN run.action <> 'rescore' THEN '{train}'::text[] END,
        pgmatch._ids_between(0, 9223372036854775807, silent_source));
END $$;

CREATE OR REPLACE FUNCTION pgmatch._ids_between(first_id bigint, last_id bigint, but_source smallint) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM records WHERE id BETWEEN first_id AND last_id AND source IS DISTINCT FROM but_source ORDER BY id);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._clear_work() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE pairs, scored, covered;
END $$;

-- SQL steps get short ranges, to share them out. Scoring loads the neighbours of a range too, which are most of
-- the table, so it gets the longest range that fits in memory.
CREATE OR REPLACE FUNCTION pgmatch._add_tasks(matcher_id integer, steps text[], ids bigint[]) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO pgmatch._task (matcher, step, first_id, last_id)
    SELECT matcher_id, s.number, CASE start WHEN 1 THEN 0 ELSE ids[start] END,
           coalesce(ids[start + r.size] - 1, 9223372036854775807)
    FROM pgmatch._steps() s, pgmatch._matcher m,
    LATERAL (SELECT CASE
        WHEN NOT s.ranged THEN cardinality(ids) + 1
        WHEN m.options ? 'range_size' THEN (m.options -> 'range_size')::integer
        WHEN s.name = 'embed' THEN 2000
        WHEN s.in_sql THEN least(greatest(cardinality(ids) / 8 + 1, 500), 50000)
        ELSE 1500000 END) r(size),
    generate_series(1, greatest(cardinality(ids), 1), r.size) start
    WHERE s.name = ANY (steps) AND m.id = matcher_id
    ORDER BY s.number, start
$$;

-- Copies each source in one statement. Reading it in pieces could miss a row that an update moved between them.
CREATE OR REPLACE FUNCTION pgmatch._stage(build pgmatch._build) RETURNS void
LANGUAGE plpgsql SET synchronize_seqscans = off AS $$
DECLARE
    source pgmatch._source;
    ids bigint[];
BEGIN
    DELETE FROM pgmatch._request WHERE matcher = build.matcher AND action = 'reconcile';
    INSERT INTO covered SELECT id FROM queue;
    FOR source IN SELECT * FROM pgmatch._source WHERE matcher = build.matcher ORDER BY number LOOP
        EXECUTE format($sql$
            INSERT INTO staged (id, block, source, key, raw)
            SELECT coalesce(known.id, nextval($2)), r.block, $1, r.key, r.raw
            FROM (%s) r LEFT JOIN (
                SELECT key, min(id) AS id FROM (
                    SELECT key, record AS id FROM members WHERE source = $1
                    UNION ALL SELECT key, id FROM queue q WHERE source = $1
                        AND NOT EXISTS (SELECT FROM members m WHERE m.source = $1 AND m.key = q.key)) k
                GROUP BY key) known USING (key)
            $sql$, pgmatch._reader(source, build.fields, source.relation || ' t'))
        USING source.number, pgmatch._id_sequence();
    END LOOP;
    CREATE INDEX ON staged (id);
    ids := ARRAY(SELECT id FROM staged ORDER BY id);
    UPDATE pgmatch._build SET records = cardinality(ids) WHERE (matcher, number) = (build.matcher, build.number);
    PERFORM pgmatch._add_tasks(build.matcher, '{normalise,plan,count,freeze,keys,index,prepare}', ids);
END $$;

-- Queue entries, records and entities are all numbered from it, so no id is ever used for two things.
CREATE OR REPLACE FUNCTION pgmatch._id_sequence() RETURNS regclass
LANGUAGE sql STABLE AS $$ SELECT pg_get_serial_sequence('queue', 'id')::regclass $$;

CREATE OR REPLACE FUNCTION pgmatch._by_source(wanted bigint[]) RETURNS TABLE (source smallint, ids bigint[])
LANGUAGE sql STABLE AS $$
    SELECT r.source, array_agg(r.id ORDER BY r.id) FROM records r WHERE r.id = ANY (wanted) GROUP BY 1
$$;

-- The candidates of these records, whatever their sources.
CREATE OR REPLACE FUNCTION pgmatch._candidates_of(matcher_id integer, ids bigint[], everyone boolean DEFAULT false)
RETURNS TABLE (record bigint, other bigint, channel smallint)
LANGUAGE sql AS $$
    SELECT c.*
    FROM pgmatch._by_source(_candidates_of.ids) s,
         pgmatch._candidates(s.ids, pgmatch._targets(matcher_id, s.source), everyone) c
$$;

CREATE OR REPLACE FUNCTION pgmatch._do_task(task pgmatch._task) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET work_mem = '64MB' SET maintenance_work_mem = '256MB' AS $$
DECLARE
    owner pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = task.matcher);
    run pgmatch._run := (SELECT r FROM pgmatch._run r WHERE matcher = task.matcher);
    build pgmatch._build := (SELECT b FROM pgmatch._build b WHERE (matcher, number) = (run.matcher, run.build));
    step_name text := (SELECT name FROM pgmatch._steps() WHERE number = task.step);
    ids bigint[];
BEGIN
    PERFORM pgmatch._enter(build.matcher, build.number);
    IF step_name IN ('count', 'keys', 'candidates') THEN
        ids := pgmatch._ids_between(task.first_id, task.last_id, CASE step_name WHEN 'candidates' THEN run.silent END);
    END IF;
    CASE step_name
        WHEN 'read' THEN
            PERFORM pgmatch._stage(build);
        WHEN 'normalise' THEN
            PERFORM pgmatch._store_records(build, number, task.first_id, task.last_id)
            FROM pgmatch._source WHERE matcher = build.matcher;
        WHEN 'plan' THEN
            TRUNCATE staged;
            PERFORM pgmatch._plan_build(build.kinds, pgmatch._plan_options(owner.options));
            PERFORM pgmatch._add_matching(owner.id, pgmatch._silent_source(owner, true));
        WHEN 'count' THEN
            PERFORM pgmatch._count_tokens(ids);
        WHEN 'freeze' THEN
            PERFORM pgmatch._freeze_tokens();
        WHEN 'keys' THEN
            PERFORM pgmatch._index_records(ids);
            PERFORM pgmatch._index_identities(build, ids);
        WHEN 'index' THEN
            PERFORM pgmatch._finish_index();
            -- With no earlier result to keep serving, searches need not wait for the model.
            UPDATE pgmatch._matcher m SET build = build.number WHERE id = owner.id AND model IS NULL;
        WHEN 'graph' THEN
            PERFORM pgmatch._finish_vectors();
        WHEN 'candidates' THEN
            -- The shortcuts of a first load rest on counts that cover every record.
            INSERT INTO pairs
            SELECT record, array_agg(other) FROM pgmatch._candidates_of(owner.id, ids, build.changes = 0) GROUP BY record;
    END CASE;
    UPDATE pgmatch._task SET done = true WHERE id = task.id;
END $$;

-- Lets the guard and `search` work on a small table before any worker has run. An older snapshot could miss rows
-- that were committed before the triggers went on, so this needs READ COMMITTED.
CREATE OR REPLACE FUNCTION pgmatch._index_if_small(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    task pgmatch._task;
    large boolean;
BEGIN
    EXECUTE format('SELECT EXISTS (SELECT FROM %s OFFSET %s)',
        (SELECT relation FROM pgmatch._source WHERE matcher = matcher_id AND number = 1),
        pgmatch._limit('indexed_at_once')) INTO large;
    WHILE NOT large AND current_setting('transaction_isolation') = 'read committed' LOOP
        SELECT t.* INTO task FROM pgmatch._task t WHERE matcher = matcher_id AND NOT done ORDER BY step, id LIMIT 1;
        EXIT WHEN NOT (SELECT in_sql FROM pgmatch._steps() WHERE number = task.step);
        PERFORM pgmatch._do_task(task);
    END LOOP;
END $$;
