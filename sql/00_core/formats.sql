-- The versions of what is stored. A matcher whose build or model is of another format keeps its result, takes no
-- changes, and is rebuilt.

-- Raise the number when keys, normalisation or a build's tables change their meaning. A change to the data in
-- pgmatch/domain makes another format by itself.
CREATE OR REPLACE FUNCTION pgmatch._build_format() RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT '2-' || pgmatch._domain_version() $$;

-- Raise it when the worker can no longer score with the models that it stored before.
CREATE OR REPLACE FUNCTION pgmatch._model_format() RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT 2 $$;

-- Whether this build or model was made in another format. Either may be NULL.
CREATE OR REPLACE FUNCTION pgmatch._outdated(matcher_id integer, build integer, model integer) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pgmatch._build
                   WHERE (matcher, number) = (matcher_id, build) AND format <> pgmatch._build_format())
        OR EXISTS (SELECT FROM pgmatch._model
                   WHERE (matcher, version) = (matcher_id, model) AND format <> pgmatch._model_format());
END $$;
