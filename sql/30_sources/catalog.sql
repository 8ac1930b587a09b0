-- What the system catalogs say about a user's table.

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
    SELECT jsonb_object_agg(attname, attnum) FROM pg_attribute, unnest(columns) c
    WHERE attrelid = relation AND attname::text IN (c, pgmatch._path_column(c))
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

CREATE OR REPLACE FUNCTION pgmatch._descends(relation regclass, root regclass) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN relation = root
        OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = relation AND pgmatch._descends(inhparent, root));
END $$;

CREATE OR REPLACE FUNCTION pgmatch._table_owner(relation regclass) RETURNS name
LANGUAGE sql STABLE AS $$ SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = relation $$;

CREATE OR REPLACE FUNCTION pgmatch._is_array(relation regclass, column_name text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
                   WHERE a.attrelid = relation AND a.attname = column_name AND t.typcategory = 'A')
$$;

-- Whether the table has partitions or children, or is one.
CREATE OR REPLACE FUNCTION pgmatch._in_a_hierarchy(relation regclass) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_inherits WHERE inhrelid = relation)
        OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = relation);
END $$;
