-- The trigger: it queues what a statement changed, with the new values, and has the guard look at them.

-- A trigger's rows as a FROM item named t. A virtual column is not among them, so it is worked out again: PostgreSQL
-- allows only its own functions in such a column's expression.
CREATE OR REPLACE FUNCTION pgmatch._with_virtual_columns(relation regclass, written text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF written IS NULL THEN
        RETURN NULL;
    ELSIF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND attgenerated = 'v') THEN
        RETURN written || ' t';
    END IF;
    RETURN (
        SELECT format('(SELECT %s FROM %s stored) t', string_agg(CASE attgenerated
            WHEN 'v' THEN format('(%s)::%s AS %I', pg_get_expr(adbin, adrelid), format_type(atttypid, atttypmod),
                attname)
            ELSE quote_ident(attname) END, ', '), written)
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped);
END $$;

-- A query for how often each part was added or taken away between two FROM items, either of which may be NULL.
-- `novel` is true unless it was taken away, or only moved from one row of the source to another.
CREATE OR REPLACE FUNCTION pgmatch._part_changes_sql(related pgmatch._source, before text, after text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format('SELECT key, raw, sum(times) AS times, min(sum(times)) OVER (PARTITION BY raw) > 0 AS novel
                   FROM (%s) p GROUP BY key, raw HAVING sum(times) <> 0',
        concat_ws(' UNION ALL ', pgmatch._parts_sql(related, before, -1), pgmatch._parts_sql(related, after, 1)));
END $$;

-- A query for the rows whose key or watched values differ between two FROM items, either of which may be NULL.
-- `novel` is true unless the row is gone, or its matched values were there before, under this key or another.
CREATE OR REPLACE FUNCTION pgmatch._changes_sql(
    matcher pgmatch._matcher, source pgmatch._source, before text, after text
) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    watched text[] := pgmatch._watched(matcher.fields, matcher.options);
BEGIN
    IF source.serves IS NOT NULL THEN
        RETURN pgmatch._part_changes_sql(source, before, after);
    ELSIF before IS NULL THEN
        RETURN format('SELECT key, block, raw, NULL::bigint AS replaces, true AS novel FROM (%s OFFSET 0) n',
                      pgmatch._rows_sql(source, watched, after));
    ELSIF after IS NULL THEN
        RETURN format('SELECT key, NULL::bigint AS block, NULL::text[] AS raw, pgmatch._digest(raw, block) AS replaces,
                              false AS novel FROM (%s) o', pgmatch._rows_sql(source, watched, before));
    END IF;
    RETURN format(
        'WITH o AS NOT MATERIALIZED (%1$s)
         SELECT key, n.block, n.raw, pgmatch._digest(o.raw, o.block) AS replaces, CASE
             WHEN n.raw IS NULL THEN false
             WHEN o.raw IS NOT NULL
                 THEN (n.block, n.raw[:%3$s], n.raw[%4$s:]) <> (o.block, o.raw[:%3$s], o.raw[%4$s:])
             ELSE pgmatch._digest(n.raw, n.block) NOT IN (SELECT pgmatch._digest(raw, block) FROM o) END AS novel
         FROM (%2$s) n FULL JOIN o USING (key) WHERE (n.block, n.raw) IS DISTINCT FROM (o.block, o.raw)',
        pgmatch._rows_sql(source, watched, before), pgmatch._rows_sql(source, watched, after),
        cardinality(matcher.fields), cardinality(watched) + 2);
END $$;

-- A statement that queues all these changes, with $1 as their source and $4 as their layout. If they are to be
-- `guarded`, it gives the novel ones, and the guard sees all that the user's statement did while it looks at each.
CREATE OR REPLACE FUNCTION pgmatch._enqueue_sql(changes text, guarded boolean) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    columns constant text := 'source, layout, key, gone, block, raw, digest, replaces';
    expressions constant text := '$1, $4, key, raw IS NULL, block, raw, pgmatch._digest(raw, block), replaces';
BEGIN
    IF NOT guarded THEN
        RETURN format('INSERT INTO queue (%s) SELECT %s FROM (%s) c', columns, expressions, changes);
    END IF;
    RETURN format('WITH c AS (SELECT nextval(%L) AS id, * FROM (%s) c),
                        queued AS (INSERT INTO queue (id, %s) SELECT id, %s FROM c)
                   SELECT * FROM c WHERE novel', pgmatch._id_sequence(), changes, columns, expressions);
END $$;

-- The same for a table that holds only some of a record. It gives what the guard will need at commit, if it is on ($5):
-- the keys of the novel changes and, in a SERIALIZABLE transaction, the places where all of them were stored.
CREATE OR REPLACE FUNCTION pgmatch._enqueue_for_commit_sql(written pgmatch._source, changes text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format(
        'WITH c AS (%s), stored AS (%s RETURNING ctid)
         SELECT ARRAY(SELECT key FROM c WHERE novel AND $5), ARRAY(SELECT ctid FROM stored WHERE $5 LIMIT %s)',
        changes,
        CASE WHEN written.serves IS NULL THEN pgmatch._enqueue_sql('TABLE c', false)
             ELSE 'INSERT INTO part_changes (related, key, raw, times) SELECT $1, key, raw, times FROM c' END,
        CASE WHEN pgmatch._serializable() THEN pgmatch._limit('serializable_rows') + 1 ELSE 0 END);
END $$;

-- A source or a related table. Two small queries start sooner than one over both. The trigger alone calls it, and
-- before it enters a build: a query is planned again whenever it runs under another search_path.
CREATE OR REPLACE FUNCTION pgmatch._table_numbered(matcher_id integer, wanted smallint) RETURNS pgmatch._source
LANGUAGE plpgsql STABLE AS $$
DECLARE
    found_table pgmatch._source;
BEGIN
    SELECT * INTO found_table FROM pgmatch._source WHERE (matcher, number) = (matcher_id, wanted);
    IF NOT FOUND THEN
        SELECT * INTO STRICT found_table FROM pgmatch._related WHERE (matcher, number) = (matcher_id, wanted);
    END IF;
    RETURN found_table;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._note_fault(matcher_id integer, cause text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE LOG 'pgmatch: a trigger of matcher % failed with SQLSTATE %, and let the write through', matcher_id, cause;
    INSERT INTO pgmatch._fallback (matcher, sqlstate) VALUES (matcher_id, cause);
EXCEPTION WHEN OTHERS THEN
    NULL;  -- the log has it
END $$;

CREATE OR REPLACE FUNCTION pgmatch._entry(
    source smallint, layout integer, key text, block bigint, raw text[], replaces bigint
)
RETURNS pgmatch._queue
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    entry pgmatch._queue;
BEGIN
    entry.source := source;
    entry.layout := layout;
    entry.key := key;
    entry.gone := raw IS NULL;
    entry.block := block;
    entry.raw := raw;
    entry.digest := pgmatch._digest(raw, block);
    entry.replaces := replaces;
    RETURN entry;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._enqueue(e pgmatch._queue) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO queue (source, layout, key, gone, block, raw, digest, replaces, build, norm, keys)
    VALUES (e.source, e.layout, e.key, e.gone, e.block, e.raw, e.digest, e.replaces, e.build, e.norm, e.keys);
END $$;

-- A row that moves to another partition reaches the row trigger as a deletion and then an insertion.
CREATE OR REPLACE FUNCTION pgmatch._just_moved(entry pgmatch._queue) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF entry.gone THEN
        PERFORM set_config('pgmatch.last_deleted', entry.replaces::text, true);
    END IF;
    RETURN coalesce(current_setting('pgmatch.last_deleted', true) = entry.digest::text, false);
END $$;

-- No fault of ours may fail the user's write, and none may lose the change either. So it falls back: from guarding
-- to queueing, and from queueing to asking for the whole table to be compared.
--
-- A write inside an EXCEPTION block takes a subtransaction id, and a backend caches only 64. So once a transaction has
-- queued one entry, and holds a lock that keeps the queue as it is, its further single entries go in after the block.
CREATE OR REPLACE FUNCTION pgmatch._capture() RETURNS trigger
LANGUAGE plpgsql @as_owner@
SET debug_print_plan = off SET lock_timeout = '100ms' SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    matcher_id constant integer := TG_ARGV[0];
    table_number constant smallint := TG_ARGV[1];
    queue_proven constant text := 'pgmatch.queued_for_' || matcher_id;
    by_row constant boolean := TG_LEVEL = 'ROW';
    matcher_row pgmatch._matcher;
    written pgmatch._source;
    in_use pgmatch._build;
    is_related boolean;
    is_partial boolean;
    mode text;
    rows_written bigint := 1;
    changes text;
    change record;
    found_changes integer;
    novel_keys text[];
    places tid[];
    entry pgmatch._queue;
    one_row boolean := false;
    before record;
    after record;
    shape text;
    path text;
BEGIN
    BEGIN
        -- First, so that no temporary view can stand in for a transition table. An assignment is quicker than PERFORM.
        path := pgmatch._enter(matcher_id);
        IF by_row THEN
            before := OLD;
            after := NEW;
        ELSIF TG_OP = 'INSERT' THEN
            SELECT * INTO STRICT after FROM new_rows;
            before := after;
        ELSIF TG_OP = 'DELETE' THEN
            SELECT * INTO STRICT before FROM old_rows;
            after := before;
        ELSIF TG_OP = 'UPDATE' THEN
            SELECT * INTO STRICT before FROM old_rows;
            SELECT * INTO STRICT after FROM new_rows;
        END IF;
        one_row := true;
        IF TG_OP = 'UPDATE' THEN
            written := pgmatch._table_numbered(matcher_id, table_number);
            IF untouched(written.attnums, before, after) THEN
                RETURN NULL;
            END IF;
        END IF;
    EXCEPTION WHEN OTHERS THEN
        NULL;  -- it was not one row, or the function is behind the table
    END;
    FOR attempt IN 1 .. 3 LOOP
        BEGIN
            IF attempt = 3 OR TG_OP = 'TRUNCATE' THEN
                PERFORM pgmatch._ask(matcher_id, 'reconcile');
                RETURN NULL;
            END IF;
            -- Under a snapshot older than the matcher there is no row, which STRICT makes a fault like any other.
            -- The matcher is read first: its layout may then be older than the table's columns, but never newer.
            SELECT * INTO STRICT matcher_row FROM pgmatch._matcher WHERE id = matcher_id;
            SELECT * INTO in_use FROM pgmatch._build WHERE (matcher, number) = (matcher_id, matcher_row.build);
            written := pgmatch._table_numbered(matcher_id, table_number);
            is_related := written.serves IS NOT NULL;
            is_partial := is_related OR written.links <> '{}';
            IF TG_RELID <> written.relation AND NOT pgmatch._descends(TG_RELID, written.relation) THEN
                -- A detached partition keeps its triggers, and a replacement table has them before we follow it.
                PERFORM pgmatch._ask(matcher_id, 'reconcile')
                WHERE pgmatch._descends(TG_RELID, pgmatch._locate(written));
                RETURN NULL;
            END IF;
            -- Both kinds of trigger can fire for one write, and a related table's must count once.
            IF is_related AND by_row <> (pgmatch._in_a_hierarchy(TG_RELID)
                                         OR current_setting('session_replication_role') = 'replica') THEN
                RETURN NULL;
            END IF;
            path := pgmatch._enter(matcher_id, in_use.number);
            IF NOT by_row AND TG_OP = 'UPDATE' AND pg_partition_root(TG_RELID) IS NOT NULL THEN
                EXECUTE pgmatch._note_lost_keys_sql(written);
            ELSIF TG_OP = 'INSERT' AND NOT by_row AND pgmatch._statement_lost_keys() THEN
                PERFORM pgmatch._ask(matcher_id, 'reconcile') FROM new_rows LIMIT 1;
            END IF;
            IF NOT one_row AND TG_OP = 'DELETE' THEN
                rows_written := (SELECT count(*) FROM (SELECT FROM old_rows LIMIT 2) r);
            ELSIF NOT one_row THEN
                rows_written := (SELECT count(*)
                    FROM (SELECT FROM new_rows LIMIT pgmatch._limit('guarded_rows') + 1) r);
            END IF;
            mode := CASE WHEN attempt > 1 THEN 'off' ELSE pgmatch._guard_mode(
                matcher_row, in_use, CASE WHEN is_related THEN TG_RELID ELSE written.relation END, by_row) END;
            IF mode = 'flag' AND rows_written > pgmatch._limit('guarded_rows') THEN
                mode := 'off';
            END IF;

            -- One row makes one change, or none, or two if its key changed.
            found_changes := NULL;
            IF one_row AND NOT is_partial THEN
                BEGIN
                    shape := pgmatch._row_shape(matcher_row, written);
                    SELECT *, count(*) OVER () AS of_all INTO change FROM row_changes(shape, TG_OP, before, after);
                    found_changes := coalesce(change.of_all, 0);
                EXCEPTION WHEN OTHERS THEN
                    NULL;  -- the function is behind the table
                END;
            END IF;
            IF coalesce(found_changes > 1, true) THEN
                changes := pgmatch._changes_sql(matcher_row, written,
                    pgmatch._with_virtual_columns(TG_RELID,
                        CASE WHEN TG_OP = 'INSERT' THEN NULL WHEN by_row THEN '(SELECT ($2).*)' ELSE 'old_rows' END),
                    pgmatch._with_virtual_columns(TG_RELID,
                        CASE WHEN TG_OP = 'DELETE' THEN NULL WHEN by_row THEN '(SELECT ($3).*)' ELSE 'new_rows' END));
            END IF;

            IF is_partial THEN
                EXECUTE pgmatch._enqueue_for_commit_sql(written, changes) INTO novel_keys, places
                USING table_number, OLD, NEW, matcher_row.layout, mode <> 'off';
                IF novel_keys <> '{}' OR places <> '{}' THEN
                    PERFORM pgmatch._note_for_commit(written, mode, novel_keys, places);
                END IF;
                RETURN NULL;
            END IF;

            IF rows_written <= 1 AND found_changes IS NULL THEN
                found_changes := 0;
                FOR change IN EXECUTE changes USING table_number, OLD, NEW LOOP
                    found_changes := found_changes + 1;
                END LOOP;
            END IF;
            IF found_changes = 0 THEN
                RETURN NULL;
            ELSIF found_changes = 1 THEN
                entry := pgmatch._entry(table_number, matcher_row.layout, change.key, change.block, change.raw,
                    change.replaces);
                IF mode <> 'off' AND NOT (by_row AND pgmatch._just_moved(entry)) AND change.novel THEN
                    entry := pgmatch._guard_row(matcher_row, in_use, mode, entry);
                END IF;
                -- An index can refuse a long key, and a SERIALIZABLE transaction any insertion.
                EXIT WHEN current_setting(queue_proven, true) = 'on' AND octet_length(entry.key) < 1000
                    AND NOT pgmatch._serializable();
                PERFORM pgmatch._enqueue(entry), set_config(queue_proven, 'on', true);
                RETURN NULL;
            END IF;

            IF mode = 'off' OR TG_OP = 'DELETE' THEN
                EXECUTE pgmatch._enqueue_sql(changes, false) USING table_number, OLD, NEW, matcher_row.layout;
                RETURN NULL;
            END IF;
            FOR change IN
                EXECUTE pgmatch._enqueue_sql(changes, true) USING table_number, OLD, NEW, matcher_row.layout
            LOOP
                entry := pgmatch._guard_row(matcher_row, in_use, mode, pgmatch._entry(
                    table_number, matcher_row.layout, change.key, change.block, change.raw, change.replaces));
                IF NOT pgmatch._serializable() THEN
                    UPDATE queue SET (build, norm, keys) = (entry.build, entry.norm, entry.keys) WHERE id = change.id;
                END IF;
            END LOOP;
            RETURN NULL;
        EXCEPTION
            WHEN SQLSTATE '23M01' THEN RAISE;
            WHEN OTHERS THEN
                PERFORM pgmatch._note_fault(matcher_id, SQLSTATE);
                IF attempt = 3 THEN
                    RAISE WARNING 'pgmatch could not record this write' USING HINT = 'Run pgmatch.reconcile.';
                    RETURN NULL;
                END IF;
        END;
    END LOOP;
    -- All that is left to wait for is another backend extending the queue's file, which must not fail the write.
    PERFORM set_config('lock_timeout', '0', true), pgmatch._enqueue(entry);
    RETURN NULL;
END $$;
