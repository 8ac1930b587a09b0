-- Putting our triggers on a source, checking them and taking them off.
-- No definition names a column, so the user's DDL goes through.

CREATE OR REPLACE FUNCTION pgmatch._triggers(matcher integer)
RETURNS TABLE (relation regclass, name name, cloned boolean)
LANGUAGE sql STABLE AS $$
    SELECT tgrelid::regclass, tgname, tgparentid <> 0 FROM pg_trigger
    WHERE tgfoid = 'pgmatch._capture()'::regprocedure AND starts_with(tgname, format('pgmatch_%s_', matcher))
$$;

-- The five triggers that each table of a source should have, with the mode that each should be in and the mode that it
-- is in (NULL if it is missing), as pg_trigger.tgenabled gives them.
--
-- Statement triggers do the work. They fire only on the table that a statement names, so each partition gets its own.
-- The row trigger covers what they miss: logical replication, partitions made later, which clone it, and writes through
-- a parent that is no part of the source. A write to a related table must be counted exactly once, so in a hierarchy
-- the row trigger alone captures it.
CREATE OR REPLACE FUNCTION pgmatch._trigger_states(source pgmatch._source)
RETURNS TABLE (relation regclass, event text, name text, wanted text, actual text)
LANGUAGE sql STABLE AS $$
    SELECT t, e.event, n.name, CASE
               WHEN e.event = 'truncate' THEN 'A'
               WHEN e.event <> 'row' THEN 'O'
               WHEN source.serves IS NOT NULL AND pgmatch._in_a_hierarchy(t) THEN 'A'
               WHEN c.relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = source.relation) THEN 'A'
               ELSE 'R' END,
           (SELECT tgenabled::text FROM pg_trigger WHERE (tgrelid, tgname) = (t, n.name::name))
    FROM pgmatch._tables(source.relation) t JOIN pg_class c ON c.oid = t,
         unnest('{insert,update,delete,truncate,row}'::text[]) e(event),
         format('pgmatch_%s_%s_%s', source.matcher, source.number, e.event) n(name)
    WHERE c.relkind NOT IN ('v', 'm')
$$;

-- The tables whose triggers are not as they should be, parents first.
CREATE OR REPLACE FUNCTION pgmatch._unattached(source pgmatch._source) RETURNS SETOF regclass
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT t FROM pgmatch._tables(source.relation) WITH ORDINALITY tree(t, at)
    WHERE t IN (SELECT relation FROM pgmatch._trigger_states(source) WHERE actual IS DISTINCT FROM wanted) ORDER BY at;
END $$;

-- Whether an ordinary write to the source can pass with no trigger firing.
CREATE OR REPLACE FUNCTION pgmatch._misses_writes(source pgmatch._source) RETURNS boolean
LANGUAGE sql STABLE AS $$
    WITH silent AS (SELECT * FROM pgmatch._trigger_states(source) WHERE coalesce(actual, 'D') IN ('D', 'R'))
    SELECT EXISTS (
        SELECT FROM silent own JOIN pg_class c ON c.oid = own.relation
        WHERE own.event = 'row' AND c.relkind = 'r' AND (own.wanted = 'A' OR EXISTS (
            SELECT FROM silent named WHERE named.event IN ('insert', 'update', 'delete')
              AND pgmatch._descends(own.relation, named.relation))))
$$;

-- What a table's owner must run. One that took the table over, or did not make the matcher, needs access first.
CREATE OR REPLACE FUNCTION pgmatch._how_to_resume(relation regclass, matcher_name text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT concat(
        CASE WHEN NOT has_table_privilege(owner, to_regclass(format('pgmatch.%I', matcher_name || '_members')),
                                          'REFERENCES')
             THEN format('as the matcher''s admin, SELECT pgmatch.grant_access(%L, ''admin'', %L), then ',
                         owner, matcher_name) END,
        format('run as role %I: SELECT pgmatch.resume(%L)', owner, matcher_name))
    FROM pgmatch._table_owner(relation) owner
$$;

-- What is wrong with the source's triggers and how to mend it, or NULL.
CREATE OR REPLACE FUNCTION pgmatch._trigger_trouble(matcher_name text, source pgmatch._source) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format(CASE WHEN pgmatch._misses_writes(source)
                  THEN 'writes to %s are being missed, since pgmatch''s triggers there are missing or disabled'
                  ELSE 'pgmatch''s triggers on %s are incomplete, so writes there are slow and may go unguarded' END
                  || '; %s', t, pgmatch._how_to_resume(t, matcher_name))
    FROM pgmatch._unattached(source) t LIMIT 1
$$;

CREATE OR REPLACE FUNCTION pgmatch._attach_to(source pgmatch._source, target regclass) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    call text := format('EXECUTE FUNCTION pgmatch._capture(%s, %s)', source.matcher, source.number);
    trigger record;
BEGIN
    FOR trigger IN SELECT * FROM pgmatch._trigger_states(source) WHERE relation = target AND actual IS DISTINCT
        FROM wanted LOOP
        IF trigger.actual IS NULL THEN
            EXECUTE format(CASE trigger.event
                WHEN 'insert' THEN 'CREATE TRIGGER %I AFTER INSERT ON %s REFERENCING NEW TABLE new_rows %s'
                WHEN 'update' THEN
                    'CREATE TRIGGER %I AFTER UPDATE ON %s REFERENCING OLD TABLE old_rows NEW TABLE new_rows %s'
                WHEN 'delete' THEN 'CREATE TRIGGER %I AFTER DELETE ON %s REFERENCING OLD TABLE old_rows %s'
                WHEN 'truncate' THEN 'CREATE TRIGGER %I AFTER TRUNCATE ON %s %s'
                ELSE 'CREATE OR REPLACE TRIGGER %I AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW %s' END,
                trigger.name, target, call);
        END IF;
        EXECUTE format('ALTER TABLE ONLY %s ENABLE %s TRIGGER %I', target,
                       CASE trigger.wanted WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, trigger.name);
    END LOOP;
END $$;

-- With the caller's rights. A new row trigger is cloned to the partitions, whose modes are then set in their turn.
CREATE OR REPLACE FUNCTION pgmatch._attach(source pgmatch._source) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    target regclass;
BEGIN
    PERFORM pgmatch._let_owners_attach(source.matcher);
    LOOP
        target := (SELECT pgmatch._unattached(source) LIMIT 1);
        EXIT WHEN target IS NULL;
        PERFORM pgmatch._attach_to(source, target);
    END LOOP;
EXCEPTION WHEN lock_not_available THEN
    PERFORM pgmatch._fail(SQLSTATE, format('%s is busy: another transaction is still writing to it', source.relation),
        'Nothing was changed. Try again when that transaction has ended.');
END $$;

-- Mends one table's triggers, if pgmatch's owner may and nobody is writing to it, and says whether it did. The worker
-- commits at once. It never waits for the lock, since writers would queue behind it.
CREATE OR REPLACE FUNCTION pgmatch._work_attach(matcher_id integer) RETURNS boolean
LANGUAGE plpgsql @as_owner@ SET lock_timeout = '1ms' AS $$
DECLARE
    matcher_name text := (SELECT name FROM pgmatch._matcher WHERE id = matcher_id AND NOT paused);
    stored pgmatch._source;
    source pgmatch._source;
    target regclass;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    IF matcher_name IS NULL OR NOT pg_try_advisory_xact_lock_shared(pgmatch._lock_space(), matcher_id) THEN
        RETURN false;
    END IF;
    FOR stored IN SELECT * FROM pgmatch._table WHERE matcher = matcher_id AND signature IS NOT NULL LOOP
        source := pgmatch._as_it_is_now(stored);
        CONTINUE WHEN source.relation IS NULL OR NOT pg_has_role(pgmatch._table_owner(source.relation), 'USAGE');
        FOR target IN SELECT pgmatch._unattached(source) LOOP
            EXIT WHEN pgmatch._source_problem(matcher_name, source, source.relation <> stored.relation) IS NOT NULL;
            BEGIN
                -- Only a missing row trigger reaches into the partitions.
                EXECUTE format('LOCK TABLE %s %s IN SHARE ROW EXCLUSIVE MODE NOWAIT', (
                    SELECT 'ONLY' FROM pgmatch._trigger_states(source)
                    WHERE (relation, event) = (target, 'row') AND actual IS NOT NULL), target);
                -- pgmatch.pause may have committed since the first look.
                IF EXISTS (SELECT FROM pgmatch._matcher WHERE id = matcher_id AND paused) THEN
                    RETURN false;
                END IF;
                PERFORM pgmatch._attach_to(source, target);
                RETURN true;
            EXCEPTION WHEN lock_not_available OR insufficient_privilege OR undefined_table THEN
                NULL;  -- pgmatch.status tells of it, and the next round tries again
            END;
        END LOOP;
    END LOOP;
    RETURN false;
END $$;

-- Takes the triggers off these sources, or off all of them.
CREATE OR REPLACE FUNCTION pgmatch._detach(matcher integer, sources smallint[] DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    trigger record;
BEGIN
    FOR trigger IN
        SELECT * FROM pgmatch._triggers(matcher)
        WHERE NOT cloned AND (sources IS NULL OR split_part(name, '_', 3) = ANY (sources::text[])) ORDER BY relation
    LOOP
        PERFORM pgmatch._check_owner(trigger.relation, 'take pgmatch''s triggers off');
        EXECUTE format('DROP TRIGGER %I ON %s', trigger.name, trigger.relation);
    END LOOP;
EXCEPTION WHEN lock_not_available THEN
    PERFORM pgmatch._fail(SQLSTATE, format('%s is busy: another transaction is still using it', trigger.relation),
        'Nothing was changed. Try again when that transaction has ended.');
END $$;

-- Gives pgmatch's owner SELECT on the table if it lacks it, and says whether it did.
CREATE OR REPLACE FUNCTION pgmatch._let_owner_read(relation regclass) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF has_table_privilege(pgmatch._owner(), relation, 'SELECT') THEN
        RETURN false;
    END IF;
    PERFORM pgmatch._check_owner(relation);
    EXECUTE format('GRANT SELECT ON %s TO %I', relation, pgmatch._owner());
    RETURN true;
END $$;
