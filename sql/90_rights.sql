-- Who may do what. Nothing is open until pgmatch.grant_access opens it.
--
-- Functions that run as their caller can do nothing that the caller cannot, so any role with some access may execute
-- them. Functions that run as pgmatch's owner either check the caller's right on the matcher, or are closed to all
-- but one kind of access, as _closed_to says.

CREATE OR REPLACE FUNCTION pgmatch._closed_to(function_name name) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN starts_with(function_name, '_work_') THEN 'work'
                WHEN function_name = '_add_matcher' THEN 'create'
                WHEN function_name = '_capture' THEN 'admin' END
$$;

CREATE OR REPLACE FUNCTION pgmatch._grant_functions(grantee text, accesses text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA pgmatch TO %1$I;
                    GRANT SELECT ON pgmatch.status, pgmatch.sources, pgmatch.fields, pgmatch.models TO %1$I;
                    GRANT EXECUTE ON FUNCTION %2$s TO %1$I', grantee, (
        SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
        WHERE pronamespace = 'pgmatch'::regnamespace AND coalesce(pgmatch._closed_to(proname) = ANY (accesses), true)));
END $$;

CREATE OR REPLACE FUNCTION pgmatch._grant(grantee text, access text, matcher pgmatch._matcher) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF grantee = pgmatch._owner() THEN
        RETURN;
    END IF;
    -- Granting on shared objects again would make concurrent calls fail, so it is done only when it adds something.
    IF NOT has_function_privilege(grantee, CASE access WHEN 'admin' THEN 'pgmatch._capture()'
                                                       ELSE 'pgmatch._caller()' END, 'EXECUTE') THEN
        PERFORM pgmatch._grant_functions(grantee, ARRAY[access]);
    END IF;
    EXECUTE format('GRANT SELECT ON %s TO %I',
        (SELECT string_agg(format('pgmatch.%I', name), ', ') FROM pgmatch._views(matcher.id)), grantee);
    IF access IN ('review', 'admin') THEN
        EXECUTE format('GRANT REFERENCES ON pgmatch.%I TO %I', matcher.name || '_review', grantee);
    END IF;
    IF access = 'admin' THEN
        EXECUTE format('GRANT REFERENCES ON pgmatch.%I TO %I', matcher.name || '_members', grantee);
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
    ELSE
        PERFORM pgmatch._grant_functions(role, ARRAY[access]);
    END IF;
    IF access = 'create' THEN
        EXECUTE format('GRANT USAGE, CREATE ON SCHEMA pgmatch_files TO %I', role);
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
        EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM %I', (
            SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
            WHERE pronamespace = 'pgmatch'::regnamespace AND pgmatch._closed_to(proname) = access), role);
        IF access = 'create' THEN
            EXECUTE format('REVOKE CREATE ON SCHEMA pgmatch_files FROM %I', role);
        END IF;
    ELSE
        EXECUTE format('REVOKE %s ON %s FROM %I', CASE access WHEN 'read' THEN 'ALL' ELSE 'REFERENCES' END, (
            SELECT string_agg(format('pgmatch.%I', v.name), ', ') FROM pgmatch._views(matcher.id) v
            WHERE access <> 'admin' OR v.name = matcher.name || '_members'), role);
    END IF;
END $$;
