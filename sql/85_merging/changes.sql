-- Locking and changing rows of users' tables. This is the only code that writes to them. It runs as the caller.
--
-- Values travel as text in objects of {column: text}. A change is planned on a locked row, and applied to the place
-- where that row is, so it works on a table with no key too.

-- A value in a form that reads back the same under any settings.
CREATE OR REPLACE FUNCTION pgmatch._printed(value anyelement) RETURNS text
LANGUAGE plpgsql STABLE STRICT @text_forms@ AS $$
BEGIN
    RETURN pg_catalog.concat(value);
END $$;

-- The SQL for these columns of the row t, as an object.
CREATE OR REPLACE FUNCTION pgmatch._values_sql(columns text[]) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('pg_catalog.jsonb_object(%L::text[], ARRAY[%s]::text[])', columns,
                  string_agg(format('pgmatch._printed(t.%I) COLLATE "C"', name), ', ' ORDER BY position))
    FROM unnest(columns) WITH ORDINALITY c(name, position)
$$;

CREATE OR REPLACE FUNCTION pgmatch._row_key_sql(key_columns text[], hashed boolean) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format(CASE WHEN hashed THEN 'pgmatch._hash_of(%s)' ELSE '%s' END, pgmatch._values_sql(key_columns))
$$;

CREATE OR REPLACE FUNCTION pgmatch._hash_of(row_values jsonb) RETURNS jsonb
LANGUAGE sql STABLE RETURN to_jsonb(md5(row_values::text));

CREATE OR REPLACE FUNCTION pgmatch._is_hash(key jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT jsonb_typeof(key) = 'string' $$;

-- Without the column's length or scale, since a cast would cut a value where an assignment refuses it.
CREATE OR REPLACE FUNCTION pgmatch._column_type(relation regclass, column_name text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format_type(coalesce(pgmatch._base_type(relation, column_name), atttypid), -1)
    FROM pg_attribute WHERE attrelid = relation AND attname = column_name
$$;

-- All but the generated ones.
CREATE OR REPLACE FUNCTION pgmatch._writable_columns(relation regclass) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT attname::text COLLATE "default" FROM pg_attribute
                 WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum)
$$;

-- The SQL that compares these columns of the row t with the object `wanted`, as the columns `like_columns` of
-- `like_relation` compare values: a foreign key goes by the types and collations of the columns that it refers to.
CREATE OR REPLACE FUNCTION pgmatch._equality_sql(columns text[], like_relation regclass, like_columns text[])
RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT string_agg(format('t.%I OPERATOR(%s.=) (wanted ->> %L)::%s%s', c.name,
        coalesce(base.typnamespace, 'pg_catalog'::regnamespace)::regnamespace, c.like_name,
        pgmatch._column_type(like_relation, c.like_name),
        CASE WHEN NOT o.collisdeterministic THEN ' COLLATE ' || o.oid::regcollation END), ' AND ')
    FROM unnest(columns, like_columns) c(name, like_name)
    JOIN pg_attribute a ON (a.attrelid, a.attname) = (like_relation, c.like_name)
    LEFT JOIN pg_type base ON base.oid = pgmatch._base_type(like_relation, c.like_name)
    LEFT JOIN pg_collation o ON o.oid = a.attcollation
$$;

-- Locks the rows that pass `test` for one of the objects in `wanted`. Gives each as the start of a change, with the
-- values of `columns` as `before`. In a table with no key, a row is known by a hash of all its values.
CREATE OR REPLACE FUNCTION pgmatch._lock_rows(
    relation regclass, key_columns text[], hashed boolean, test text, wanted jsonb[], columns text[],
    with_heirs boolean DEFAULT true
) RETURNS SETOF pgmatch._change
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT $1, t.tableoid, t.ctid, NULL::bigint, $2, %s, NULL::jsonb, %s, NULL::jsonb
         FROM %s %s t WHERE EXISTS (SELECT FROM unnest($3) wanted WHERE %s) ORDER BY 2, 3 FOR UPDATE',
        pgmatch._row_key_sql(key_columns, hashed), pgmatch._values_sql(columns),
        CASE WHEN NOT with_heirs THEN 'ONLY' END, relation, test)
    USING relation, key_columns, wanted;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._with_after(change pgmatch._change, after jsonb) RETURNS pgmatch._change
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    -- A column that stays as it is takes no part.
    SELECT jsonb_object_agg(key, change.before -> key), jsonb_object_agg(key, value) INTO change.before, change.after
    FROM jsonb_each(after) WHERE value <> change.before -> key;
    RETURN change;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._only_columns(object jsonb, like_object jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$ SELECT jsonb_object_agg(key, value) FROM jsonb_each(object) WHERE like_object ? key $$;

-- Runs a statement on the changes, which are its $1. The user's triggers fire in it, so it has the search_path that
-- the caller had, and must name every function's schema. The guard lets it through: it makes no new duplicate.
CREATE OR REPLACE FUNCTION pgmatch._write(statement text, changes pgmatch._change[], callers_path text)
RETURNS SETOF pgmatch._change
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    allowed constant text := current_setting('pgmatch.allow_duplicates', true);
BEGIN
    PERFORM set_config('pgmatch.allow_duplicates', 'on', true), set_config('search_path', callers_path, true);
    RETURN QUERY EXECUTE statement USING changes;
    PERFORM pg_catalog.set_config('pgmatch.allow_duplicates', coalesce(allowed, ''), true);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._fail_on_trigger(relation regclass) RETURNS void
LANGUAGE sql AS $$
    SELECT pgmatch._fail('triggered_action_exception',
        format('a trigger on %s kept a row from being changed', relation), 'Nothing was changed.')
$$;

CREATE OR REPLACE FUNCTION pgmatch._require_all_written(planned pgmatch._change[], written pgmatch._change[])
RETURNS void
LANGUAGE sql AS $$
    SELECT pgmatch._fail_on_trigger(relation)
    FROM (SELECT relation, key FROM unnest(planned) EXCEPT ALL SELECT relation, key FROM unnest(written)) missed LIMIT 1
$$;

-- The part of a statement that updates one table. It returns the changes with the values that the rows then have.
CREATE OR REPLACE FUNCTION pgmatch._update_sql(relation regclass, key_columns text[], hashed boolean, columns text[])
RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format(
        'UPDATE %1$s t SET %2$s FROM pg_catalog.unnest($1) c
         WHERE c.relation::oid = %3$s::oid AND t.tableoid = c.part AND t.ctid = c.place
         RETURNING c.relation, c.part, c.place, c.row_id, c.key_columns, c.key, %4$s, c.before, %5$s',
        relation,
        string_agg(format('%1$I = CASE WHEN c.after ? %1$L::text THEN (c.after ->> %1$L::text)::%2$s ELSE t.%1$I END',
                          name, pgmatch._column_type(relation, name)), ', '),
        relation::oid, pgmatch._row_key_sql(key_columns, hashed), pgmatch._values_sql(columns))
    FROM unnest(columns) name
$$;

-- Makes all these changes in one statement, since a foreign key between two of their tables holds only at its end.
-- Returns them with the keys and values that the rows then have.
CREATE OR REPLACE FUNCTION pgmatch._update_rows(changes pgmatch._change[], callers_path text) RETURNS pgmatch._change[]
LANGUAGE plpgsql AS $$
DECLARE
    -- A statement can update a row only once.
    by_row constant pgmatch._change[] := ARRAY(
        SELECT (relation, part, place, NULL, key_columns, c.key, NULL, NULL,
                jsonb_object_agg(cell.key, cell.value))::pgmatch._change
        FROM unnest(changes) c, jsonb_each(c.after) cell GROUP BY relation, part, place, key_columns, c.key);
    statement text;
    written pgmatch._change[];
BEGIN
    IF cardinality(by_row) = 0 THEN
        RETURN '{}';
    END IF;
    SELECT format('WITH %s %s', string_agg(format('u%s AS (%s)', relation::oid, sql), ', '),
                  string_agg('TABLE u' || relation::oid, ' UNION ALL '))
    INTO statement FROM (
        SELECT relation, pgmatch._update_sql(relation, key_columns, pgmatch._is_hash(key), array_agg(DISTINCT name))
        FROM unnest(by_row), jsonb_object_keys(after) name GROUP BY relation, key_columns, pgmatch._is_hash(key)
    ) updates(relation, sql);
    written := ARRAY(SELECT pgmatch._write(statement, by_row, callers_path));
    PERFORM pgmatch._require_all_written(by_row, written);
    RETURN ARRAY(
        SELECT (relation, part, place, c.row_id, c.key_columns, c.key, w.new_key, c.before,
                pgmatch._only_columns(w.after, c.after))::pgmatch._change
        FROM unnest(changes) c JOIN unnest(written) w USING (relation, part, place) WHERE c.after IS NOT NULL);
END $$;

-- The changes are all of one table.
CREATE OR REPLACE FUNCTION pgmatch._delete_rows(changes pgmatch._change[], callers_path text) RETURNS pgmatch._change[]
LANGUAGE plpgsql AS $$
DECLARE
    written constant pgmatch._change[] := ARRAY(SELECT pgmatch._write(format(
        'DELETE FROM %s t USING pg_catalog.unnest($1) c WHERE t.tableoid = c.part AND t.ctid = c.place
         RETURNING c.relation, c.part, c.place, c.row_id, c.key_columns, c.key, c.key, c.before, c.after',
        changes[1].relation), changes, callers_path));
BEGIN
    PERFORM pgmatch._require_all_written(changes, written);
    RETURN written;
END $$;

-- Inserts the rows that these changes deleted from one table, with those of their columns that it still has.
CREATE OR REPLACE FUNCTION pgmatch._insert_rows(changes pgmatch._change[], callers_path text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    relation constant regclass := changes[1].relation;
    statement text;
BEGIN
    SELECT format(
        'INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM pg_catalog.unnest($1) c
         RETURNING %s::regclass, t.tableoid, t.ctid, NULL::bigint, NULL::text[], %s,
                   NULL::jsonb, NULL::jsonb, NULL::jsonb',
        relation, string_agg(quote_ident(name), ', '),
        string_agg(format('(c.before ->> %L::text)::%s', name, pgmatch._column_type(relation, name)), ', '),
        relation::oid, pgmatch._values_sql(changes[1].key_columns))
    INTO statement FROM unnest(pgmatch._writable_columns(relation)) name WHERE changes[1].before ? name;
    PERFORM pgmatch._require_all_written(changes, ARRAY(SELECT pgmatch._write(statement, changes, callers_path)));
END $$;
