-- What an install or upgrade leaves for somebody else to do.

CREATE OR REPLACE FUNCTION pgmatch._advice_after_install() RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT format('A worker will rebuild %s for this version, keeping entity ids, labels and decisions. Until then the '
                  'present results are served, and changes wait.', string_agg(name, ', ' ORDER BY name))
    FROM pgmatch._matcher WHERE pgmatch._outdated(id, build, model) HAVING count(*) > 0
    UNION ALL
    SELECT DISTINCT format('So that pgmatch can go on reading %s, %s;',
                           s.relation, pgmatch._how_to_resume(s.relation, m.name))
    FROM pgmatch._matcher m JOIN pgmatch._table s ON s.matcher = m.id JOIN pg_class c ON c.oid = s.relation
    WHERE s.signature IS NOT NULL AND NOT pg_has_role(c.relowner, pgmatch._owner(), 'MEMBER')
      AND NOT pg_has_role(pgmatch._owner(), c.relowner, 'SET') AND pgmatch._reader_of(s.relation) IS NULL
    UNION ALL
    SELECT format('Your own SQL finds the extension %1$s only in schema pgmatch_extensions. A superuser can move it: '
                  'ALTER EXTENSION %1$I SET SCHEMA public;', extname)
    FROM pg_extension WHERE extnamespace = to_regnamespace('pgmatch_extensions')
        AND to_regnamespace('public') IS NOT NULL
$$;
