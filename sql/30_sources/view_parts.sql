-- Views and materialised views as sources: what they stand on, and how they are locked.

CREATE OR REPLACE FUNCTION pgmatch._takes_triggers(relation regclass) RETURNS boolean
LANGUAGE sql STABLE AS $$ SELECT NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND relkind IN ('v', 'm')) $$;

-- The relations, functions, operators and types that a query on a view uses, through any further views. A materialised
-- view holds its own rows, so the walk ends there.
CREATE OR REPLACE FUNCTION pgmatch._view_parts(view regclass) RETURNS TABLE (class oid, id oid)
LANGUAGE plpgsql STABLE ROWS 10 AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = view AND relkind = 'v') THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH RECURSIVE part(class, id) AS (
        SELECT 'pg_class'::regclass::oid, view::oid
        UNION
        SELECT used.* FROM part p, LATERAL (
            SELECT d.refclassid, d.refobjid FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class
            JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
            WHERE r.ev_class = p.id AND r.ev_type = '1' AND v.relkind = 'v'
            UNION ALL SELECT p.class, inhrelid FROM pg_inherits WHERE inhparent = p.id) used
        WHERE p.class = 'pg_class'::regclass)
    SELECT * FROM part;
END $$;

-- A view of a role that can act as pgmatch's owner has no reader to hide behind, so all that it uses must be as
-- trusted as that role is. This says what is not, if anything.
CREATE OR REPLACE FUNCTION pgmatch._untrusted_part(view regclass) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('the view %s uses %s, which belongs to role %I, whose code would run as pgmatch''s owner; '
                  'give the view to that role, or make it a table or a materialized view',
                  view, pg_describe_object(p.class, p.id, 0), pg_get_userbyid(o.owner))
    FROM pgmatch._view_parts(view) p, LATERAL (
        SELECT relowner FROM pg_class WHERE (tableoid, oid) = (p.class, p.id)
        UNION ALL SELECT proowner FROM pg_proc WHERE (tableoid, oid) = (p.class, p.id)
        UNION ALL SELECT oprowner FROM pg_operator WHERE (tableoid, oid) = (p.class, p.id)
        UNION ALL SELECT typowner FROM pg_type WHERE (tableoid, oid) = (p.class, p.id)) o(owner)
    WHERE NOT pg_has_role(o.owner, pgmatch._owner(), 'MEMBER')
      AND pg_has_role(pgmatch._table_owner(view), pgmatch._owner(), 'MEMBER')
    LIMIT 1
$$;

-- Takes ACCESS SHARE on a relation and on all that it reads. LOCK refuses a materialised view, and asks for rights on
-- the tables under a view. PREPARE takes the same locks, and plans and runs nothing.
CREATE OR REPLACE FUNCTION pgmatch._lock_for_reading(relation regclass) RETURNS void
LANGUAGE plpgsql SET row_security = on AS $$
BEGIN
    EXECUTE format(CASE WHEN pgmatch._takes_triggers(relation) THEN 'LOCK TABLE %s IN ACCESS SHARE MODE'
                        ELSE 'PREPARE %2$I AS SELECT FROM %1$s; DEALLOCATE %2$I' END, relation, gen_random_uuid());
END $$;

-- The same, or a failure at once. A worker that waited while it held another lock could deadlock a migration.
CREATE OR REPLACE FUNCTION pgmatch._hold(relation regclass) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '1ms' AS $$
BEGIN
    IF pgmatch._takes_triggers(relation) THEN
        EXECUTE format('LOCK TABLE %s IN ACCESS SHARE MODE NOWAIT', relation);
    ELSE
        PERFORM pgmatch._lock_for_reading(relation);
    END IF;
EXCEPTION WHEN undefined_table OR syntax_error THEN
    -- A dropped table prints as a number. Upkeep finds out what became of it, so this must not count as a failure.
    PERFORM pgmatch._fail('lock_not_available', 'a source is being replaced', 'Try again.');
END $$;
