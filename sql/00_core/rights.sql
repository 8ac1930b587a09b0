-- Who may do what. Nothing is open until pgmatch.grant_access opens it.
--
-- A role with any access may execute every function but the triggers'. Those that run as their caller can do nothing
-- that the caller cannot, and those that run as pgmatch's owner each check their caller.

CREATE OR REPLACE FUNCTION pgmatch._grant_shared(grantee text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- A restore without privileges leaves functions open to PUBLIC, and the trigger's does not check its caller.
    EXECUTE format('REVOKE ALL ON FUNCTION pgmatch._capture() FROM PUBLIC;
                    GRANT USAGE ON SCHEMA pgmatch TO %1$I;
                    GRANT SELECT ON pgmatch.status, pgmatch.sources, pgmatch.related, pgmatch.fields, pgmatch.models
                        TO %1$I;
                    GRANT EXECUTE ON FUNCTION %2$s TO %1$I', grantee, (
        SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
        WHERE oid IN (SELECT pgmatch._functions()) AND prorettype <> 'trigger'::regtype));
END $$;

-- Two transactions cannot change one object's grants at once, so those on shared objects take turns.
CREATE OR REPLACE FUNCTION pgmatch._lock_grants() RETURNS void
LANGUAGE sql AS $$ SELECT pg_advisory_xact_lock(pgmatch._lock_space() + 2, 0) $$;

CREATE OR REPLACE FUNCTION pgmatch._let_in(grantee text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class c, aclexplode(c.relacl) a
                   WHERE c.oid = 'pgmatch.status'::regclass AND pg_get_userbyid(a.grantee) = _let_in.grantee)
       AND NOT pg_has_role(grantee, pgmatch._owner(), 'USAGE') THEN
        PERFORM pgmatch._lock_grants();
        PERFORM pgmatch._grant_shared(grantee);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._let_attach(grantee text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT has_function_privilege(grantee, 'pgmatch._capture()', 'EXECUTE') THEN
        PERFORM pgmatch._lock_grants();
        EXECUTE format('GRANT EXECUTE ON FUNCTION pgmatch._capture() TO %I', grantee);
    END IF;
END $$;

-- Attaching needs the trigger's function, and so does making a partition, which clones our row trigger.
CREATE OR REPLACE FUNCTION pgmatch._let_owners_attach(matcher_id integer) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._let_attach(pg_get_userbyid(c.relowner))
    FROM pgmatch._table s JOIN pg_class c ON c.oid = s.relation WHERE s.matcher = matcher_id;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._grant(grantee text, access text, matcher pgmatch._matcher) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF grantee = pgmatch._owner() THEN
        RETURN;
    END IF;
    PERFORM pgmatch._let_in(grantee);
    EXECUTE format('GRANT SELECT ON %s TO %I',
        (SELECT string_agg(format('pgmatch.%I', name), ', ') FROM pgmatch._views(matcher.id)), grantee);
    IF access IN ('review', 'admin') THEN
        EXECUTE format('GRANT REFERENCES ON pgmatch.%I TO %I', matcher.name || '_review', grantee);
    END IF;
    IF access = 'admin' THEN
        EXECUTE format('GRANT REFERENCES ON pgmatch.%I TO %I', matcher.name || '_members', grantee);
        PERFORM pgmatch._let_attach(grantee);
    END IF;
END $$;

-- The matcher that an access is about, once the caller is found fit to give it. NULL for one about all matchers.
CREATE OR REPLACE FUNCTION pgmatch._check_grant(grantee text, access text, name text) RETURNS pgmatch._matcher
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = grantee) THEN
        PERFORM pgmatch._fail('undefined_object', format('there is no role %L', grantee), 'Create it first.');
    ELSIF access IN ('read', 'review', 'admin') AND name IS NOT NULL THEN
        RETURN pgmatch._open(name, 'admin');
    ELSIF (access IN ('create', 'work') AND name IS NULL) IS NOT TRUE THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format('%L is no access that can be given here', access),
            'Give read, review or admin with a matcher''s name, and create or work without one.');
    ELSIF NOT pg_has_role(pgmatch._caller(), pgmatch._owner(), 'USAGE') THEN
        PERFORM pgmatch._fail('insufficient_privilege', format('only pgmatch''s owner decides who may %s', access),
            format('Run this as role %I.', pgmatch._owner()));
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION pgmatch.grant_access(role text, access text, name text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher pgmatch._matcher := pgmatch._check_grant(role, access, name);
BEGIN
    IF name IS NOT NULL THEN
        PERFORM pgmatch._grant(role, access, matcher);
        RETURN;
    END IF;
    PERFORM pgmatch._lock_grants();
    PERFORM pgmatch._let_in(role);
    IF access = 'create' THEN
        EXECUTE format('GRANT USAGE, CREATE ON SCHEMA pgmatch_files TO %I', role);
        PERFORM pgmatch._let_attach(role);
    ELSE
        EXECUTE format('GRANT REFERENCES ON pgmatch.status TO %I', role);
    END IF;
END $$;

-- Takes away an access to a matcher and the greater ones that include it, or `create` or `work`.
CREATE OR REPLACE FUNCTION pgmatch.revoke_access(role text, access text, name text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher pgmatch._matcher := pgmatch._check_grant(role, access, name);
BEGIN
    IF role = pgmatch._owner() THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format('role %I owns pgmatch', role), 'It keeps every access.');
    ELSIF name IS NULL THEN
        PERFORM pgmatch._lock_grants();
        EXECUTE format(CASE access WHEN 'create' THEN 'REVOKE CREATE ON SCHEMA pgmatch_files FROM %I'
                                   ELSE 'REVOKE REFERENCES ON pgmatch.status FROM %I' END, role);
    ELSE
        EXECUTE format('REVOKE %s ON %s FROM %I', CASE access WHEN 'read' THEN 'ALL' ELSE 'REFERENCES' END, (
            SELECT string_agg(format('pgmatch.%I', v.name), ', ') FROM pgmatch._views(matcher.id) v
            WHERE access <> 'admin' OR v.name = matcher.name || '_members'), role);
    END IF;
END $$;
