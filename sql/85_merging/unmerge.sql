-- Undoing a merge from its log. All of this runs as the caller.

-- It sets no search_path, for the same reason as merge.
CREATE OR REPLACE FUNCTION pgmatch.unmerge(name text, merge_id bigint) RETURNS jsonb
LANGUAGE sql AS $$
    SELECT pgmatch._unmerge(name, merge_id, pg_catalog.current_setting('search_path'))
$$;

CREATE OR REPLACE FUNCTION pgmatch._unmerge(name text, merge_id bigint, callers_path text) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    step record;
    plan record;
    undone pgmatch._change[] := '{}';
    changed_since jsonb := '[]';
BEGIN
    FOR step IN
        SELECT action, array_agg(change) FILTER (WHERE (change).relation IS NOT NULL) AS changes,
               jsonb_agg(DISTINCT pgmatch._change_since(relation_name, NULL, 'the table was dropped'))
                   FILTER (WHERE (change).relation IS NULL) AS dropped
        FROM pgmatch._begin_unmerge(name, merge_id) GROUP BY action
        ORDER BY array_position('{copy_golden, delete, soft_delete, repoint}', action)
    LOOP
        changed_since := changed_since || coalesce(step.dropped, '[]');
        CONTINUE WHEN step.changes IS NULL;
        IF step.action = 'delete' THEN
            PERFORM pgmatch._insert_rows(step.changes, callers_path);
            undone := undone || step.changes;
            changed_since := changed_since || pgmatch._columns_lost(step.changes);
        ELSE
            SELECT * INTO plan FROM pgmatch._plan_undoing(step.changes);
            undone := undone || pgmatch._update_rows(plan.changes, callers_path);
            changed_since := changed_since || plan.changed_since;
        END IF;
    END LOOP;
    PERFORM pgmatch._end_unmerge(name, merge_id, undone);
    IF changed_since <> '[]' THEN
        RAISE WARNING 'merge % is undone, except for what has changed since in %', merge_id,
            (SELECT string_agg(DISTINCT since ->> 'table', ', ') FROM jsonb_array_elements(changed_since) since)
        USING HINT = 'The result lists each of those changes.';
    END IF;
    RETURN jsonb_build_object('undone', cardinality(undone), 'changed_since', changed_since);
EXCEPTION WHEN integrity_constraint_violation THEN
    DECLARE
        fault_schema text;
        fault_table text;
        detail text;
    BEGIN
        GET STACKED DIAGNOSTICS fault_schema = SCHEMA_NAME, fault_table = TABLE_NAME, detail = PG_EXCEPTION_DETAIL;
        PERFORM pgmatch._fail_on_table(format('merge %s cannot be undone', merge_id), SQLSTATE, SQLERRM, detail,
            fault_schema, fault_table, CASE SQLSTATE
                WHEN '23503' THEN 'A row has been deleted since. Put it back, or undo the merge that deleted it.'
                ELSE 'Change the row that is in the way, and try again.' END);
    END;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._change_since(relation_name text, key jsonb, what text) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('table', relation_name, 'key', CASE WHEN NOT pgmatch._is_hash(key) THEN key END,
                              'change', what)
$$;

-- The values of deleted rows that have no column to go back to.
CREATE OR REPLACE FUNCTION pgmatch._columns_lost(changes pgmatch._change[]) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_agg(pgmatch._change_since(relation::text, key, 'columns were dropped or renamed')
                              || jsonb_build_object('before', lost)), '[]')
    FROM unnest(changes), jsonb_strip_nulls(before - pgmatch._writable_columns(relation)) lost WHERE lost <> '{}'
$$;

-- Locks the rows of these logged changes, and gives their present values of the changed columns. A row with no key
-- is looked for among those that still have the values that it was given.
CREATE OR REPLACE FUNCTION pgmatch._lock_logged_rows(logged pgmatch._change[]) RETURNS SETOF pgmatch._change
LANGUAGE plpgsql AS $$
DECLARE
    batch record;
BEGIN
    FOR batch IN
        SELECT relation, key_columns, hashed, pgmatch._names_in(wanted) AS tested, array_agg(DISTINCT wanted) AS wanted,
               (SELECT array_agg(DISTINCT name) FROM unnest(logged) o, jsonb_object_keys(o.before) name
                WHERE o.relation = c.relation) AS columns
        FROM unnest(logged) c, pgmatch._is_hash(key) hashed,
             LATERAL (SELECT CASE WHEN hashed THEN after ELSE key END) w(wanted)
        GROUP BY 1, 2, 3, 4 ORDER BY 1
    LOOP
        PERFORM pgmatch._fail('undefined_column', format('%s no longer has the column %I', batch.relation, name),
                              'Give it that name again, or add it, to undo the merge. Nothing was changed.')
        FROM unnest(batch.key_columns || batch.columns) name WHERE name <> ALL (pgmatch._column_names(batch.relation));
        RETURN QUERY SELECT * FROM pgmatch._lock_rows(batch.relation, batch.key_columns, batch.hashed,
            pgmatch._equality_sql(batch.tested, batch.relation, batch.tested), batch.wanted, batch.columns);
    END LOOP;
END $$;

-- The reverse of each logged change whose row still has the values that it was given, and a note on every other.
CREATE OR REPLACE FUNCTION pgmatch._plan_undoing(
    logged pgmatch._change[], OUT changes pgmatch._change[], OUT changed_since jsonb
)
LANGUAGE sql AS $$
    -- Rows with no key can be exactly alike, and pair off in turn.
    WITH present AS (
        SELECT *, row_number() OVER (PARTITION BY relation, key) AS turn
        FROM (SELECT DISTINCT relation, part, place, key, before AS now FROM pgmatch._lock_logged_rows(logged)) locked
    ), paired AS (
        SELECT l.relation, p.part, p.place, l.row_id, l.key_columns, l.key, l.before, l.after,
               pgmatch._only_columns(p.now, l.after) AS now
        FROM (SELECT *, dense_rank() OVER (PARTITION BY relation, key ORDER BY row_id) AS turn FROM unnest(logged)) l
        LEFT JOIN present p USING (relation, key, turn))
    SELECT coalesce(array_agg((relation, part, place, row_id, key_columns, key, NULL, after, before)::pgmatch._change)
                    FILTER (WHERE now = after), '{}'),
           coalesce(jsonb_agg(pgmatch._change_since(relation::text, key, CASE
                        WHEN now IS NOT NULL THEN 'the row was edited'
                        WHEN pgmatch._is_hash(key) THEN 'the row was edited or deleted'
                        ELSE 'the row was deleted, or given another key' END)
                        || jsonb_build_object('before', before, 'after', after, 'now', now) ORDER BY row_id)
                    FILTER (WHERE now IS DISTINCT FROM after), '[]')
    FROM paired
$$;
