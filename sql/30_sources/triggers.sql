-- Putting our triggers on a source and taking them off. These run with the caller's rights.
-- No definition names a column, so the user's DDL goes through.

CREATE OR REPLACE FUNCTION pgmatch._triggers(matcher integer)
RETURNS TABLE (relation regclass, name name, cloned boolean, version text)
LANGUAGE sql STABLE AS $$
    SELECT tgrelid::regclass, tgname, tgparentid <> 0, xmin::text FROM pg_trigger
    WHERE tgfoid = 'pgmatch._capture()'::regprocedure AND starts_with(tgname, format('pgmatch_%s_', matcher))
$$;

-- Statement triggers do the work. They fire only on the table that a statement names, so each partition gets its own.
-- The row trigger covers what they miss: logical replication, and partitions made later, which clone it.
CREATE OR REPLACE FUNCTION pgmatch._attach(matcher integer, source smallint, root regclass) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    prefix text := format('pgmatch_%s_%s_', matcher, source);
    call text := format('EXECUTE FUNCTION pgmatch._capture(%s, %s)', matcher, source);
    has_parent boolean := EXISTS (SELECT FROM pg_inherits WHERE inhrelid = root);
    relation regclass;
    event text;
    tables text;
BEGIN
    PERFORM pgmatch._let_owners_attach(matcher);
    FOR relation IN SELECT pgmatch._tables(root) LOOP
        CONTINUE WHEN 5 = (SELECT count(*) FROM pg_trigger WHERE tgrelid = relation AND starts_with(tgname, prefix));
        FOR event, tables IN VALUES
            ('insert', 'REFERENCING NEW TABLE new_rows'),
            ('update', 'REFERENCING OLD TABLE old_rows NEW TABLE new_rows'),
            ('delete', 'REFERENCING OLD TABLE old_rows'),
            ('truncate', '')
        LOOP
            EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s %s FOR EACH STATEMENT %s',
                           prefix || event, event, relation, tables, call);
        END LOOP;
        IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = prefix || 'row') THEN
            EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW %s',
                           prefix || 'row', relation, call);
        END IF;
        EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %I, ENABLE %s TRIGGER %I',
            relation, prefix || 'truncate',
            CASE WHEN has_parent OR (SELECT relkind = 'p' FROM pg_class WHERE oid = relation)
                THEN 'ALWAYS' ELSE 'REPLICA' END, prefix || 'row');
    END LOOP;
EXCEPTION WHEN lock_not_available THEN
    PERFORM pgmatch._fail(SQLSTATE, format('%s is busy: another transaction is still writing to it', root),
        'Nothing was changed. Try again when that transaction has ended.');
END $$;

CREATE OR REPLACE FUNCTION pgmatch._detach(matcher integer) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    trigger record;
BEGIN
    FOR trigger IN SELECT * FROM pgmatch._triggers(matcher) WHERE NOT cloned ORDER BY relation LOOP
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
