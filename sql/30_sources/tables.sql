-- What the system catalogs say about a user's table, and the checks on it.

-- The table with all its partitions and children, parents first.
CREATE OR REPLACE FUNCTION pgmatch._tables(root regclass) RETURNS SETOF regclass
LANGUAGE sql STABLE ROWS 2 AS $$
    WITH RECURSIVE tree(oid) AS (
        SELECT root::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid
    )
    SELECT oid::regclass FROM tree
$$;

CREATE OR REPLACE FUNCTION pgmatch._column_names(relation regclass) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT attname::text COLLATE "default" FROM pg_attribute
                 WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
$$;

CREATE OR REPLACE FUNCTION pgmatch._attnums(relation regclass, columns text[]) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_object_agg(attname, attnum) FROM pg_attribute WHERE attrelid = relation AND attname = ANY (columns)
$$;

CREATE OR REPLACE FUNCTION pgmatch._check_columns(relation regclass, columns text[]) RETURNS void
LANGUAGE sql STABLE AS $$
    SELECT pgmatch._fail('undefined_column', format('%s has no column %L', relation, name),
        format('Its columns are: %s.', array_to_string(pgmatch._column_names(relation), ', ')))
    FROM unnest(columns) name WHERE (name = ANY (pgmatch._column_names(relation))) IS NOT TRUE
$$;

-- NULL if there is none.
CREATE OR REPLACE FUNCTION pgmatch._primary_key(relation regclass) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT array_agg(a.attname::text COLLATE "default" ORDER BY k.position)
    FROM pg_constraint c, unnest(c.conkey) WITH ORDINALITY k(attnum, position), pg_attribute a
    WHERE c.conrelid = relation AND c.contype = 'p' AND a.attrelid = relation AND a.attnum = k.attnum
$$;

-- The type under a column's domains. NULL for enums, arrays and composites, which we handle as text: their owner
-- can write casts for them, and that code must not run as pgmatch's owner.
CREATE OR REPLACE FUNCTION pgmatch._base_type(relation regclass, column_name text) RETURNS regtype
LANGUAGE plpgsql STABLE AS $$
DECLARE
    type pg_type;
BEGIN
    SELECT t.* INTO type FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = relation AND a.attname = column_name;
    WHILE type.typtype = 'd' LOOP
        SELECT * INTO type FROM pg_type WHERE oid = type.typbasetype;
    END LOOP;
    RETURN CASE WHEN type.typtype = 'b' AND type.typcategory <> 'A' THEN type.oid END;
END $$;

-- Widening an integer or a varchar key changes nothing here, so the entities view can stay as it is.
CREATE OR REPLACE FUNCTION pgmatch._key_types(relation regclass, key_columns text[]) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT array_agg(CASE
        WHEN type = ANY ('{int2,int4,int8}'::regtype[]) THEN 'bigint'
        WHEN type IS NULL OR type = 'varchar'::regtype THEN 'text'
        ELSE format_type(type, -1) END ORDER BY position)
    FROM unnest(key_columns) WITH ORDINALITY k(name, position), pgmatch._base_type(relation, name) type
$$;

CREATE OR REPLACE FUNCTION pgmatch._unapproved_policies(relation regclass, options jsonb) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT format('%s has row security, which a matcher''s views and warnings do not apply; '
                          'to match it anyway, make the matcher with the option {"row_security": true}', relation)
            FROM pg_class WHERE oid = relation AND relrowsecurity AND NOT options @> '{"row_security": true}');
END $$;

-- Why pgmatch must not read this table, if there is a reason.
CREATE OR REPLACE FUNCTION pgmatch._unreadable(relation regclass, options jsonb) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN c.relkind NOT IN ('r', 'p') OR c.relpersistence = 't' THEN
            format('%s is not a permanent table; copy it into one', relation)
        WHEN EXISTS (SELECT FROM pgmatch._tables(relation) t JOIN pg_class f ON f.oid = t WHERE f.relkind = 'f') THEN
            format('%s has a foreign partition, whose changes no trigger can see', relation)
        WHEN pgmatch._unapproved_policies(relation, options) IS NOT NULL THEN
            pgmatch._unapproved_policies(relation, options)
        WHEN c.relrowsecurity AND NOT (r.rolsuper OR r.rolbypassrls)
             AND (c.relforcerowsecurity OR NOT pg_has_role(r.oid, c.relowner, 'USAGE')) THEN
            format('row security hides rows of %s from pgmatch''s owner; run: ALTER ROLE %I BYPASSRLS',
                   relation, r.rolname)
        WHEN NOT has_schema_privilege(r.oid, c.relnamespace, 'USAGE') THEN
            format('pgmatch''s owner cannot reach %s; run: GRANT USAGE ON SCHEMA %s TO %I',
                   relation, c.relnamespace::regnamespace, r.rolname)
    END
    FROM pg_class c, pg_roles r WHERE c.oid = relation AND r.rolname = pgmatch._owner()
$$;

CREATE OR REPLACE FUNCTION pgmatch._check_owner(relation regclass, deed text DEFAULT 'match') RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner name := (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = relation);
BEGIN
    IF owner IS NULL THEN
        PERFORM pgmatch._fail('undefined_table', 'the source must be a table', 'Give its name, as in ''crm.customer''.');
    ELSIF NOT pg_has_role(pgmatch._caller(), owner, 'USAGE') THEN
        PERFORM pgmatch._fail('insufficient_privilege', format('only the owner of %s can %s it', relation, deed),
            format('Run this as role %I.', owner));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._check_table(relation regclass, options jsonb) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    reason text := pgmatch._unreadable(relation, options);
BEGIN
    PERFORM pgmatch._check_owner(relation);
    IF reason IS NOT NULL THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', reason, 'Nothing was changed.');
    ELSIF pgmatch._primary_key(relation) IS NULL THEN
        PERFORM pgmatch._fail('invalid_table_definition', format('%s has no primary key', relation),
            format('Add one, for example: ALTER TABLE %s ADD COLUMN row_id bigint GENERATED ALWAYS AS IDENTITY '
                   'PRIMARY KEY;', relation));
    END IF;
END $$;

-- The columns that decide whether and where a row is matched.
CREATE OR REPLACE FUNCTION pgmatch._steering_columns(options jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT array_remove(pgmatch._names_in(options -> 'filter') || (options ->> 'block_by'), NULL)
$$;

-- The choices that create_matcher would make for every column. It reads with the caller's rights.
CREATE OR REPLACE FUNCTION pgmatch.preview(source regclass, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE (column_name text, kind text, style text, reason text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgmatch._check_options(options, '{matcher,creation,source}');
    PERFORM pgmatch._check_columns(source, columns || pgmatch._texts(options -> 'exclude')
        || pgmatch._names_in(options -> 'kinds') || pgmatch._names_in(options -> 'similarities')
        || pgmatch._steering_columns(options) || pgmatch._watched(pgmatch._names_in(options -> 'golden'), options));
    RETURN QUERY
    WITH listed AS (
        SELECT c.name, c.position, CASE
            WHEN c.name = ANY (pgmatch._texts(options -> 'exclude')) THEN 'excluded'
            WHEN c.name = ANY (columns) THEN NULL
            WHEN columns IS NOT NULL THEN 'not among the chosen columns'
            WHEN options -> 'kinds' ? c.name THEN NULL
            WHEN c.name = ANY (pgmatch._primary_key(source)) THEN 'the key'
            WHEN c.name = ANY (pgmatch._steering_columns(options)) THEN 'filters or blocks the rows'
        END AS left_out
        FROM unnest(pgmatch._column_names(source)) WITH ORDINALITY c(name, position)
    )
    SELECT l.name, i.kind, i.style, coalesce(l.left_out, i.reason)
    FROM listed l LEFT JOIN pgmatch._infer(
        source, ARRAY(SELECT name FROM listed WHERE left_out IS NULL ORDER BY position),
        pgmatch._chosen_kinds(columns, options)) i USING (name)
    ORDER BY l.position;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._chosen_kinds(columns text[], options jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_object_agg(name, 'auto'::text), '{}') || coalesce(nullif(options -> 'kinds', 'null'), '{}')
    FROM unnest(columns) name
$$;

CREATE OR REPLACE FUNCTION pgmatch._descends(relation regclass, root regclass) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN relation = root
        OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = relation AND pgmatch._descends(inhparent, root));
END $$;
