-- The views of each matcher. They read only our own tables, so they never stand in the way of the user's DDL.

CREATE OR REPLACE FUNCTION pgmatch._entities_view(matcher text, source pgmatch._source) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT matcher || CASE WHEN source.number > 1 THEN '_' || source.name ELSE '' END || '_entities'
$$;

-- Each key column as the entities view shows it. The CASE keeps a cast away from another source's keys.
CREATE OR REPLACE FUNCTION pgmatch._typed_key(source pgmatch._source)
RETURNS TABLE (name text, expression text, indexable boolean)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN cardinality(source.key_columns) = 1 THEN 'id'
                WHEN k.name IN ('entity_id', 'entity_size', 'match_score') THEN 'key_' || k.name ELSE k.name END,
           CASE WHEN source.key_types = '{text}' THEN 'key' ELSE format('(CASE WHEN source = %s THEN %s::%s END)',
                source.number, pgmatch._key_part(source, 'key', k.position::integer), k.type) END,
           source.key_types <> '{text}' AND k.type IN ('bigint', 'uuid', 'numeric', 'text', 'bpchar')
    FROM unnest(source.key_columns, source.key_types) WITH ORDINALITY k(name, type, position)
$$;

-- Those columns as a select list, which always has an `id`. `taken` is a further column of the view's own.
CREATE OR REPLACE FUNCTION pgmatch._typed_key_list(source pgmatch._source, taken text DEFAULT NULL) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT string_agg(format('%s AS %I', expression, CASE name WHEN taken THEN 'key_' || name ELSE name END), ', ')
        || CASE WHEN bool_or(name = 'id') THEN '' ELSE ', key AS id' END FROM pgmatch._typed_key(source)
$$;

-- A test that is the same as this predicate of a partial index, and that keeps the planner to that index.
--
-- An empty table is free to scan, and a prepared statement keeps such a plan while the table fills. The subquery here
-- is never run, but every plan is charged for starting it, except one that reads the index and so needs no test.
CREATE OR REPLACE FUNCTION pgmatch._through_index(predicate text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('%1$s AND (%1$s OR source IN (SELECT * FROM generate_series(1, 2000)))', predicate)
$$;

-- The end of a query over the queued rows that exist and have no member yet, in the sources that pass the test.
-- `indexed` is the predicate of the index in which to look a row up.
-- It reads the queue once: a plan that was cached while that was empty would make a second read quadratic.
CREATE OR REPLACE FUNCTION pgmatch._unseen_rows(source_test text, indexed text DEFAULT NULL) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$FROM queue q
        WHERE %s AND %s AND NOT EXISTS (SELECT FROM members m WHERE m.source = q.source AND m.key = q.key)
        GROUP BY q.source, q.key
        HAVING max(q.id) FILTER (WHERE NOT superseded) = max(q.id) FILTER (WHERE NOT gone AND NOT superseded)$$,
        source_test, pgmatch._through_index(coalesce(indexed, 'key IS NOT NULL')))
$sql$;

-- The key columns by which a source's unseen rows are listed. For a whole number or a uuid, they are the expression of
-- an index that every queue has, and `indexed` is its predicate.
CREATE OR REPLACE FUNCTION pgmatch._typed_queue_key(source pgmatch._source, OUT list text, OUT indexed text)
LANGUAGE sql STABLE AS $sql$
    SELECT coalesce(typed.id, pgmatch._typed_key_list(source)), typed.predicate
    FROM (SELECT) one LEFT JOIN (VALUES
        ('bigint', $$CASE WHEN key !~ '^-?[0-9]+$' THEN NULL
                     WHEN length(key) < 19 OR key::numeric BETWEEN -9223372036854775808 AND 9223372036854775807
                     THEN key::bigint END$$, 'octet_length(key) <= 20'),
        ('uuid', $$CASE WHEN key ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN key::uuid END$$,
                 'octet_length(key) = 36')) typed(type, id, predicate) ON source.key_types = ARRAY[typed.type]
$sql$;

CREATE OR REPLACE FUNCTION pgmatch._views(matcher_id integer)
RETURNS TABLE (name text, comment text, query text)
LANGUAGE plpgsql STABLE AS $views$
DECLARE
    matcher pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = matcher_id);
    -- A source's name from its number, with no join.
    named text := format('(%L::text[])', pgmatch._source_names(matcher_id));
    -- A committed row that no worker has seen is an entity of its own, under the id that it will keep.
    everyone constant text := $$
        SELECT %1$s, entity AS entity_id, size AS entity_size, score AS match_score FROM members WHERE %2$s
        UNION ALL
        SELECT %3$s, min(q.id), 1, NULL %4$s$$;
    member constant text := named || '[source] AS source, key AS id';
    -- The earlier source stands on the left, as it does in a link.
    edges text := format($$
        SELECT %1$s[least(a.source, b.source)] AS left_source,
               CASE WHEN a.source <= b.source THEN a.key ELSE b.key END AS left_id,
               %1$s[greatest(a.source, b.source)] AS right_source,
               CASE WHEN a.source <= b.source THEN b.key ELSE a.key END AS right_id, e.score, %%s
        FROM edges e JOIN members a ON a.record = e.left_record JOIN members b ON b.record = e.right_record $$,
        replace(named, '%', '%%'));
BEGIN
    RETURN QUERY
    SELECT pgmatch._entities_view(matcher.name, s), format('The entity of each row of %s.', s.name), format(everyone,
        pgmatch._typed_key_list(s), own, queued.list, pgmatch._unseen_rows(own, queued.indexed))
    FROM pgmatch._source s, format('source = %s', s.number) own, pgmatch._typed_queue_key(s) queued
    WHERE s.matcher = matcher_id
    UNION ALL
    SELECT matcher.name || '_' || v.suffix, v.comment, v.query FROM (VALUES
        ('members', 'The entity of each row of every source.',
            format(everyone, member, 'true', member, pgmatch._unseen_rows('true'))),
        ('matches', 'Scored pairs of rows. The accepted ones join the rows of each entity in a tree.',
            format(edges, 'e.accepted')),
        ('review', 'Pairs that the model is unsure of and nobody has decided, the most useful first.',
            format(edges, 'a.entity = b.entity AS same_entity') || $$
            WHERE pgmatch._unsure(e.score) AND NOT EXISTS (
                SELECT FROM decisions d
                WHERE (d.left_source, d.left_key, d.right_source, d.right_key) = (a.source, a.key, b.source, b.key)
                   OR (d.left_source, d.left_key, d.right_source, d.right_key) = (b.source, b.key, a.source, a.key))
            ORDER BY abs(e.score - 0.5), e.left_record, e.right_record $$),
        -- Accepted edges form a forest, so a walk that never turns back visits each row once. OFFSET 0 keeps every
        -- step an index probe, and the walk sits under its root so that a filter on entity_id reaches it.
        ('clusters', 'Each entity as a tree: the row through which every row joined, and at what depth.', format($$
            SELECT %1$s[tree.source] AS source, tree.key AS id, root.entity AS entity_id, tree.via_key AS via_id,
                   tree.depth, %1$s[tree.via_source] AS via_source
            FROM members root, LATERAL (
                WITH RECURSIVE walk(record, source, key, via, via_source, via_key, depth) AS (
                    SELECT root.record, root.source, root.key, 0::bigint, NULL::smallint, NULL::text, 0
                    UNION ALL
                    SELECT next.record, next.source, next.key, w.record, w.source, w.key, w.depth + 1
                    FROM walk w,
                    LATERAL (SELECT right_record FROM edges WHERE left_record = w.record AND accepted
                             UNION ALL SELECT left_record FROM edges WHERE right_record = w.record AND accepted
                             OFFSET 0) step(record),
                    LATERAL (SELECT * FROM members m WHERE m.record = step.record OFFSET 0) next
                    WHERE root.size > 1 AND step.record <> w.via)
                SELECT * FROM walk) tree
            WHERE root.root $$, named)),
        ('flags', 'Writes that looked like duplicates, and what the worker made of each.', format($$
            SELECT %1$s[source] AS source, key AS id, %1$s[other_source] AS duplicate_of_source,
                   other_key AS duplicate_of, score, state, flagged_at FROM flags $$, named)),
        ('history', 'Merges and splits of entities. pgmatch.current_entity follows an old id through them.',
            'SELECT event, entity AS entity_id, new_entity AS new_entity_id, happened_at FROM history'),
        ('decisions', 'Decisions and labels. One that is not binding contradicts others, and only trains.', format($$
            SELECT %1$s[left_source] AS left_source, left_key AS left_id, %1$s[right_source] AS right_source,
                   right_key AS right_id, same, origin, binding, decided_by, decided_at FROM decisions
            WHERE origin <> 'merge' $$, named))
        UNION ALL SELECT * FROM pgmatch._merges_view(named)
        UNION ALL SELECT * FROM pgmatch._households_view(matcher_id)
        UNION ALL SELECT * FROM pgmatch._audit_view(named)
        UNION ALL SELECT * FROM pgmatch._golden_views(matcher, named)
        UNION ALL SELECT * FROM pgmatch._reference_views(matcher_id, named)
    ) v(suffix, comment, query);
END $views$;

CREATE OR REPLACE FUNCTION pgmatch._unsure(score real) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN score BETWEEN 0.1 AND 0.9;

-- Replaces in place, so that grants and users' own views on top survive. A new view gets the readers of `_members`.
CREATE OR REPLACE FUNCTION pgmatch._create_views(matcher_id integer, only_missing boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    members regclass := (SELECT to_regclass(format('pgmatch.%I', name || '_members'))
                         FROM pgmatch._matcher WHERE id = matcher_id);
    view record;
    readers text;
    is_new boolean;
BEGIN
    PERFORM pgmatch._enter(matcher_id);
    SELECT string_agg(CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END, ', ') INTO readers
    FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = members AND a.privilege_type = 'SELECT'
      AND NOT pgmatch._is_placeholder(c.relname);
    FOR view IN SELECT * FROM pgmatch._views(matcher_id) LOOP
        is_new := to_regclass(format('pgmatch.%I', view.name)) IS NULL OR pgmatch._is_placeholder(view.name);
        CONTINUE WHEN only_missing AND NOT is_new;
        EXECUTE format('CREATE OR REPLACE VIEW pgmatch.%I AS %s', view.name, view.query);
        EXECUTE format('COMMENT ON VIEW pgmatch.%I IS %L', view.name, view.comment);
        PERFORM pgmatch._close_relation(format('pgmatch.%I', view.name)::regclass) WHERE is_new;
        IF is_new AND readers IS NOT NULL THEN
            EXECUTE format('GRANT SELECT ON pgmatch.%I TO %s', view.name, readers);
        END IF;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._drop_views(names text[]) RETURNS void
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    dependants text;
BEGIN
    EXECUTE 'DROP VIEW IF EXISTS ' || (SELECT string_agg(format('pgmatch.%I', name), ', ') FROM unnest(names) name);
EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS dependants = PG_EXCEPTION_DETAIL;
    PERFORM pgmatch._fail(SQLSTATE, 'your own objects depend on this matcher: ' || replace(dependants, E'\n', '; '),
        'Drop those first.');
END $$;

-- The indexes that the views and the worker read by. A first load builds them after its rows are in.
CREATE OR REPLACE FUNCTION pgmatch._index_results(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    source pgmatch._source;
    typed text;
BEGIN
    IF to_regclass('members_record') IS NULL THEN
        CREATE UNIQUE INDEX members_record ON members (record);
        CREATE UNIQUE INDEX members_key ON members (key, source);
        CREATE INDEX members_entity ON members (entity);
        CREATE UNIQUE INDEX edges_left ON edges (left_record, right_record);
        CREATE INDEX edges_right ON edges (right_record);
    END IF;
    FOR source IN SELECT * FROM pgmatch._source WHERE matcher = matcher_id LOOP
        CONTINUE WHEN to_regclass('members_id_' || source.number) IS NOT NULL;
        typed := (SELECT string_agg(expression, ', ') FROM pgmatch._typed_key(source) WHERE indexable);
        CONTINUE WHEN typed IS NULL;
        BEGIN
            EXECUTE format('CREATE INDEX members_id_%1$s ON members (%2$s) WHERE source = %1$s', source.number, typed);
        EXCEPTION WHEN data_exception THEN
            NULL;  -- Ids of the key's former type are indexed while any snapshot can see them. Upkeep tries again.
        END;
    END LOOP;
END $$;

-- A view's column cannot change its type in place. The rebuild makes the view anew, once the stored ids fit it.
CREATE OR REPLACE FUNCTION pgmatch._retype_key(matcher text, source pgmatch._source) RETURNS void
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    view text := pgmatch._entities_view(matcher, source);
BEGIN
    EXECUTE format('DROP VIEW IF EXISTS pgmatch.%I; DROP INDEX IF EXISTS members_id_%s', view, source.number);
    IF source.number = 1 THEN
        view := matcher || '_households';
        EXECUTE format('DROP VIEW IF EXISTS pgmatch.%I', view);
    END IF;
    PERFORM pgmatch._save_source(source);
    PERFORM pgmatch._ask(source.matcher, 'rebuild');
EXCEPTION WHEN dependent_objects_still_exist THEN
    RAISE EXCEPTION 'the key of % changed its type; drop your views on pgmatch.% so that it can follow',
        source.relation, quote_ident(view);
END $$;
