-- Following a source through its owner's schema changes.

-- A table under the old name wins over the old table under a new name: that is how dbt swaps one in. A view of the old
-- table does not, since it is only there for the programs that still use that name.
CREATE OR REPLACE FUNCTION pgmatch._locate(source pgmatch._source) RETURNS regclass
LANGUAGE sql STABLE AS $$
    SELECT c.oid::regclass
    FROM parse_ident(source.relation_name) part, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = source.relation OR (n.nspname, c.relname) = (part[1], part[2]) AND c.relkind IN ('r', 'p', 'v', 'm')
        AND NOT EXISTS (SELECT FROM pgmatch._view_parts(c.oid) WHERE (class, id) = (c.tableoid, source.relation))
    ORDER BY c.oid = source.relation LIMIT 1
$$;

-- The source with its columns' present names. A dropped column keeps its old one.
CREATE OR REPLACE FUNCTION pgmatch._renamed(source pgmatch._source) RETURNS pgmatch._source
LANGUAGE plpgsql STABLE AS $$
DECLARE
    names jsonb := pgmatch._current_columns(source);
BEGIN
    source.key_columns := ARRAY(SELECT coalesce(names ->> c, c) FROM unnest(source.key_columns) c);
    source.links := (
        SELECT coalesce(jsonb_object_agg(key, ARRAY(
            SELECT coalesce(names ->> c, c) FROM jsonb_array_elements_text(value) c)), '{}')
        FROM jsonb_each(source.links));
    source.columns := (
        SELECT jsonb_object_agg(field, list) FROM (
            SELECT field, array_agg(coalesce(pgmatch._present_name(names, name), name) ORDER BY at) AS list
            FROM pgmatch._mapped(source) GROUP BY field) f);
    source.options := source.options || pgmatch._options_of(jsonb_build_object(
        'key', CASE WHEN source.options ? 'key' THEN source.key_columns END,
        'block_by', pgmatch._present_name(names, source.options ->> 'block_by'),
        'filter', (SELECT jsonb_object_agg(coalesce(pgmatch._present_name(names, key), key), value)
                   FROM jsonb_each(source.options -> 'filter'))), '{source}');
    RETURN source;
END $$;

-- The source with its present table, which is NULL if there is none, and that table's columns.
CREATE OR REPLACE FUNCTION pgmatch._as_it_is_now(source pgmatch._source) RETURNS pgmatch._source
LANGUAGE plpgsql STABLE AS $$
BEGIN
    source.relation := pgmatch._locate(source);
    IF source.relation IS NOT NULL THEN
        source := pgmatch._renamed(source);
        source.attnums := pgmatch._attnums(source.relation, pgmatch._used_columns(source));
    END IF;
    RETURN source;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._save_source(source pgmatch._source) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    source.relation_oid := source.relation;
    source.relation_name := source.relation;
    source.attnums := pgmatch._attnums(source.relation, pgmatch._used_columns(source));
    UPDATE pgmatch._table s
    SET (relation, relation_oid, relation_name, key_columns, key_types, columns, attnums, options, signature, problem,
         next_look, links)
      = (source.relation, source.relation_oid, source.relation_name, source.key_columns, source.key_types,
         source.columns, source.attnums, source.options, source.signature, source.problem, source.next_look,
         source.links)
    WHERE (s.matcher, s.number) = (source.matcher, source.number) AND s::text <> source::text;
END $$;

-- Differs after a crash, which empties unlogged tables. A standby cannot read them.
CREATE OR REPLACE FUNCTION pgmatch._up_since() RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT min(since) FROM pgmatch._uptime);
END $$;

-- Differs whenever rows may have changed with no trigger firing: after a rewrite, a truncated or swapped partition, a
-- new parent, a crash, a retyped or redefined column, key or view, or triggers switched off or on.
CREATE OR REPLACE FUNCTION pgmatch._signature(source pgmatch._source) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT md5(concat(
        ARRAY(SELECT (c.oid, c.relfilenode, CASE c.relpersistence WHEN 'u' THEN pgmatch._up_since() END, ARRAY(
                  SELECT g.xmin::text FROM pg_trigger g
                  WHERE g.tgrelid = c.oid AND starts_with(g.tgname, format('pgmatch_%s_', source.matcher))
                  ORDER BY g.tgname))
              FROM pgmatch._tables(source.relation) t JOIN pg_class c ON c.oid = t ORDER BY c.oid),
        ARRAY(SELECT indkey::text FROM pg_index WHERE indrelid = source.relation AND indisunique ORDER BY 1),
        ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = source.relation ORDER BY 1),
        ARRAY(SELECT (attnum, atttypid, CASE attgenerated WHEN 'v' THEN d.oid END)
              FROM pg_attribute LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
              WHERE attrelid = source.relation AND source.attnums ? attname ORDER BY attnum),
        (SELECT md5(ev_action::text) FROM pg_rewrite WHERE ev_class = source.relation AND ev_type = '1')))
$$;

-- For sources that have just got their triggers, and are still to be read. A snapshot from before that could miss
-- rows, so there they stay unsigned, and a worker compares them.
CREATE OR REPLACE FUNCTION pgmatch._sign_new_sources(matcher_id integer) RETURNS void
LANGUAGE sql AS $$
    UPDATE pgmatch._table t SET signature = pgmatch._signature(s) FROM pgmatch._sources_and_related() s
    WHERE (s.matcher, s.number, s.signature) = (matcher_id, t.number, '') AND t.matcher = matcher_id
      AND current_setting('transaction_isolation') = 'read committed'
$$;

-- Why the table, as it is now, cannot be matched; NULL if it can.
CREATE OR REPLACE FUNCTION pgmatch._source_problem(name text, source pgmatch._source, replaced boolean) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce(
        (SELECT format('column %I of %s was dropped; add it again, or %s', c, source.relation, CASE
                       WHEN source.serves IS NOT NULL OR c <> ALL (source.key_columns)
                           AND EXISTS (SELECT FROM jsonb_each(source.links) WHERE value ? c)
                       THEN 'call pgmatch.drop_related'
                       WHEN c = ANY (source.key_columns) OR c = source.options ->> 'block_by'
                       THEN 'drop the matcher and create it again'
                       WHEN source.options -> 'filter' ? c THEN 'call pgmatch.set_filter'
                       WHEN EXISTS (SELECT FROM pgmatch._mapped(source) m
                           JOIN pgmatch._matcher o ON o.id = source.matcher
                                    WHERE m.name = c AND m.field <> ALL (o.fields))
                       THEN 'take it out of the option carry or recency'
                       WHEN source.number > 1 THEN 'call pgmatch.set_mapping'
                       ELSE 'choose others with pgmatch.set_columns' END)
         FROM (SELECT unnest(used) EXCEPT SELECT unnest(pgmatch._columns_and_paths(source.relation, used))) lost(c)
         ORDER BY array_position(used, c) LIMIT 1),
        pgmatch._filter_problem(source.relation, source.options -> 'filter') || '; change it with pgmatch.set_filter',
        pgmatch._unreadable(source.relation, source.options),
        CASE WHEN source.serves IS NOT NULL AND NOT pgmatch._takes_triggers(source.relation) THEN
            format('the related table %s is now a view; call pgmatch.drop_related', source.relation)
        END,
        -- A name that passes to another role's table must neither feed the matcher nor open that table to its readers.
        (SELECT format('%s now belongs to role %s, which does not administer this matcher; '
                       'grant it admin access with pgmatch.grant_access', source.relation, relowner::regrole)
         FROM pg_class WHERE oid = source.relation AND replaced
           AND NOT has_table_privilege(relowner, format('pgmatch.%I', name || '_members'), 'REFERENCES')),
        -- The old table was opened to us by its owner, so the new one must be too: resume leaves our triggers on it.
        CASE WHEN replaced AND source.granted AND pgmatch._takes_triggers(source.relation)
                  AND source.relation NOT IN (SELECT relation FROM pgmatch._triggers(source.matcher)) THEN
            format('%s is a new table; run as its owner: SELECT pgmatch.resume(%L)', source.relation, name)
        END,
        CASE WHEN NOT has_table_privilege(source.relation, 'SELECT') THEN
            format('pgmatch''s owner cannot read %s; %s', source.relation,
                   pgmatch._how_to_resume(source.relation, name))
        END)
    FROM pgmatch._used_columns(source) used
$$;

-- Brings the views into line with a table whose signature changed, and asks for its rows to be compared.
CREATE OR REPLACE FUNCTION pgmatch._adapt(name text, source pgmatch._source) RETURNS pgmatch._source
LANGUAGE plpgsql AS $$
DECLARE
    types text[] := pgmatch._key_types(source.relation, source.key_columns);
BEGIN
    source.signature := pgmatch._signature(source);
    PERFORM pgmatch._ask(source.matcher, 'reconcile');
    IF source.serves IS NOT NULL THEN
        source.key_types := coalesce((
            SELECT pgmatch._link_types(s, source) FROM pgmatch._as_it_is_now(pgmatch._served(source)) s
            WHERE s.relation IS NOT NULL), source.key_types);
        RETURN source;
    END IF;
    -- Following another key would lose every entity id and decision, so that is for the owner to choose.
    IF NOT pgmatch._is_unique(source.relation, source.key_columns) AND NOT source.options ? 'key'
       AND pgmatch._primary_key(source.relation) IS NOT NULL THEN
        RAISE EXCEPTION '% has another primary key; keep (%) unique with an index, '
            'or drop the matcher and create it again', source.relation, array_to_string(source.key_columns, ', ');
    END IF;
    IF types <> source.key_types THEN
        source.key_types := types;
        PERFORM pgmatch._retype_key(name, source);
    END IF;
    RETURN source;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._follow(name text, stored pgmatch._source) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '200ms' AS $$
DECLARE
    began constant timestamptz := clock_timestamp();
    source pgmatch._source := pgmatch._as_it_is_now(stored);
    changed boolean;
    look boolean;
    trouble text;
    spent interval;
BEGIN
    IF source.relation IS NULL THEN
        trouble := format('%s was dropped; create it again, even empty, or call pgmatch.%s', stored.relation_name,
                          CASE WHEN stored.number = 1 THEN 'drop_matcher' WHEN stored.serves IS NULL THEN 'drop_source'
                               ELSE 'drop_related' END);
        -- A dump would hold the bare oid, which may be another table's where it is restored.
        UPDATE pgmatch._table SET relation = 0
        WHERE (matcher, number) = (stored.matcher, stored.number) AND relation <> 0;
    ELSIF stored.problem IS NOT NULL AND stored.next_look > began
        AND NOT pgmatch._read_is_asked_for(stored.matcher) THEN
        RETURN;
    ELSE
        trouble := pgmatch._source_problem(name, source, source.relation <> stored.relation);
        changed := source.problem IS NOT NULL OR source.signature <> pgmatch._signature(source);
        look := CASE WHEN changed THEN pgmatch._needs_looks(source) ELSE pgmatch._look_is_due(source) END;
    END IF;
    -- Live changes need no query on the table, so a missing reader stops nothing until one is due.
    IF trouble IS NULL AND (changed OR look OR pgmatch._read_is_asked_for(source.matcher)) THEN
        trouble := pgmatch._why_no_route(source.relation, name);
    END IF;
    IF trouble IS NULL THEN
        BEGIN
            IF changed THEN
                source := pgmatch._adapt(name, source);
            END IF;
            IF look THEN
                PERFORM pgmatch._look_at(source);
                source.next_look := pgmatch._next_look(source.options);
            END IF;
            PERFORM pgmatch._let_attach(pg_get_userbyid(relowner)) FROM pg_class WHERE oid = source.relation;
            source.problem := NULL;
            IF source::text <> stored::text
               OR (stored.relation_oid, stored.relation_name) <> (source.relation::oid, source.relation::text) THEN
                -- Saving must not undo a setting that was committed since the source was read.
                PERFORM FROM pgmatch._table WHERE (matcher, number, options, columns, links)
                    = (stored.matcher, stored.number, stored.options, stored.columns, stored.links) FOR UPDATE;
                IF FOUND THEN
                    PERFORM pgmatch._save_source(source);
                END IF;
            END IF;
        EXCEPTION
            WHEN lock_not_available THEN NULL;  -- the next round tries again
            WHEN raise_exception THEN trouble := SQLERRM;
        END;
    END IF;
    -- A fault that took long to find is looked for again only after ten times as long.
    spent := clock_timestamp() - began;
    UPDATE pgmatch._table SET problem = trouble, next_look = CASE WHEN spent > '1 second' THEN began + 11 * spent END
    WHERE (matcher, number) = (stored.matcher, stored.number) AND trouble IS NOT NULL
      AND (problem IS DISTINCT FROM trouble OR spent > '1 second');
END $$;
