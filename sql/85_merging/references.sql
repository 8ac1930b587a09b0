-- What refers to a source's rows, and the rights that changing it takes.

CREATE OR REPLACE FUNCTION pgmatch._names_of(relation regclass, attnums smallint[]) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT array_agg(a.attname::text COLLATE "default" ORDER BY k.position)
    FROM unnest(attnums) WITH ORDINALITY k(attnum, position)
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (relation, k.attnum)
$$;

-- The foreign keys to a table, to its partitions, and to the tables that it is a partition of.
CREATE OR REPLACE FUNCTION pgmatch._foreign_keys_to(target regclass)
RETURNS TABLE (relation regclass, columns text[], referenced text[])
LANGUAGE sql STABLE AS $$
    SELECT conrelid::regclass, pgmatch._names_of(conrelid, conkey), pgmatch._names_of(confrelid, confkey)
    FROM pg_constraint
    WHERE contype = 'f' AND conparentid = 0 AND confrelid = ANY (ARRAY(
        SELECT pgmatch._tables(target) UNION SELECT pg_partition_ancestors(target)))
$$;

-- The columns that hold the values of the source's columns `referenced`: those of its foreign keys, and further down
-- those of any key that includes them, as an order line's (customer_id, order_no) does.
CREATE OR REPLACE FUNCTION pgmatch._references_to(source regclass)
RETURNS TABLE (relation regclass, columns text[], referenced text[])
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE reference AS (
        SELECT * FROM pgmatch._foreign_keys_to(source)
        UNION
        SELECT f.relation, ARRAY(SELECT f.columns[array_position(f.referenced, name)] FROM unnest(r.columns) name),
               r.referenced
        FROM reference r, pgmatch._foreign_keys_to(r.relation) f WHERE f.referenced @> r.columns)
    SELECT * FROM reference WHERE (relation, columns) <> (source, referenced)
$$;

-- The table that the caller means by this name.
CREATE OR REPLACE FUNCTION pgmatch._table_named(name text, callers_path text) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('search_path', callers_path, true);
    RETURN name::pg_catalog.regclass;
END $$;

-- Those references, with the ones that the option `references` adds.
CREATE OR REPLACE FUNCTION pgmatch._all_references(source pgmatch._source, options jsonb, callers_path text)
RETURNS TABLE (relation regclass, columns text[], referenced text[])
LANGUAGE plpgsql AS $$
DECLARE
    given record;
BEGIN
    RETURN QUERY SELECT * FROM pgmatch._references_to(source.relation);
    FOR given IN SELECT * FROM jsonb_each(nullif(options -> 'references', 'null')) LOOP
        relation := pgmatch._table_named(given.key, callers_path);
        columns := pgmatch._texts(jsonb_path_query_array(given.value, '$[*]'));
        referenced := source.key_columns;
        PERFORM pgmatch._check_columns(relation, columns);
        IF cardinality(columns) <> cardinality(referenced) THEN
            PERFORM pgmatch._fail('invalid_parameter_value',
                format('the reference from %s does not fit the key of %s', relation, source.relation),
                format('Give one column for each of: %s.', array_to_string(referenced, ', ')));
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;

-- The columns that tell a table's rows apart, or NULL: its primary key, else a unique index that admits no nulls.
CREATE OR REPLACE FUNCTION pgmatch._identifying_columns(relation regclass) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._names_of(relation, attnums)
    FROM pg_index, LATERAL (SELECT (indkey::smallint[])[:indnkeyatts - 1]) k(attnums)
    WHERE indrelid = relation AND indisunique AND indisvalid AND indpred IS NULL
      AND attnums <@ ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = relation AND attnotnull)
    ORDER BY indisprimary DESC, indexrelid LIMIT 1
$$;

-- Refuses a caller who could not read all of the table's rows without pgmatch, or lacks one of these privileges.
-- UPDATE is asked for on `columns`, or on any column if there are none.
CREATE OR REPLACE FUNCTION pgmatch._require_privileges(
    relation regclass, privileges text[], columns text[] DEFAULT '{}'
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    caller constant name := pgmatch._caller();
    class constant pg_class := (SELECT c FROM pg_class c WHERE oid = relation);
    lacking text;
BEGIN
    SELECT string_agg(privilege, ', ') INTO lacking FROM unnest('{SELECT}' || privileges) privilege WHERE NOT CASE
        WHEN NOT has_schema_privilege(caller, class.relnamespace, 'USAGE') THEN false
        WHEN privilege <> 'UPDATE' THEN has_table_privilege(caller, relation, privilege)
        ELSE has_any_column_privilege(caller, relation, 'UPDATE') AND NOT EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = relation AND attname = ANY (columns)
                                       AND NOT has_column_privilege(caller, relation, attnum, 'UPDATE')) END;
    IF lacking IS NOT NULL THEN
        PERFORM pgmatch._fail('insufficient_privilege',
            format('permission denied for table %s: role %I lacks %s', relation, caller, lacking),
            'Merges are made, read and undone with your own rights. Nothing was changed.');
    ELSIF class.relrowsecurity AND NOT (SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = caller)
          AND (class.relforcerowsecurity OR NOT pg_has_role(caller, class.relowner, 'USAGE')) THEN
        PERFORM pgmatch._fail('insufficient_privilege',
            format('row security may hide rows of %s from role %I', relation, caller),
            'A merge must see every row. Use a role that the policies do not apply to.');
    END IF;
END $$;
