-- Looking up one household. A filter on the view cannot reach its steps, so this takes the same steps for fewer people.

-- The first steps of pgmatch._households_sql, for the people who can bear on the household of the entity $1.
--
-- Every rule there is about people of one numbered street address, or of one surname and postcode. So `near` takes in
-- such people round by round, until it finds no more. If it goes on growing, everybody is taken.
CREATE OR REPLACE FUNCTION pgmatch._neighbourhood_sql(build pgmatch._build) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$
        RECURSIVE everyone AS MATERIALIZED (
            SELECT entity, surname, postcode, CASE WHEN numbered THEN street END AS street,
                   hashint8extended(surname, postcode) AS namesakes
            FROM (%1$s) r),
        near(entities, grown, round) AS (
            SELECT ARRAY[$1], true, 0
            UNION ALL
            SELECT wider, cardinality(wider) > cardinality(entities), round + 1
            FROM near,
                 LATERAL (SELECT array_agg(street), array_agg(namesakes) FROM everyone
                          WHERE entity IN (SELECT unnest(entities))) own(streets, families),
                 LATERAL (SELECT array_agg(DISTINCT entity) FROM everyone
                          WHERE entity IN (SELECT unnest(entities))
                             OR street IN (SELECT unnest(array_remove(streets, NULL)))
                             OR namesakes IN (SELECT unnest(array_remove(families, NULL)))) found(wider)
            WHERE grown AND round < 8),
        residence AS MATERIALIZED (
            SELECT * FROM (%1$s) r WHERE entity = ANY (
                coalesce((SELECT entities FROM near WHERE NOT grown), ARRAY(SELECT entity FROM everyone)))),
        counted AS MATERIALIZED (
            SELECT * FROM everyone
            WHERE surname IN (SELECT surname FROM residence) OR postcode IN (SELECT postcode FROM residence))$$,
        pgmatch._residence_sql(build))
$sql$;

-- The rows of <name>_households that have the household of the row `row_id`.
CREATE OR REPLACE FUNCTION pgmatch.household(name text, row_id text)
RETURNS TABLE (id text, entity_id bigint, household_id bigint)
LANGUAGE plpgsql STABLE @as_owner@ SET work_mem = '64MB' AS $$
DECLARE
    matcher_row constant pgmatch._matcher := pgmatch._open(name, 'read');
    build constant pgmatch._build := pgmatch._build_numbered(matcher_row.id, matcher_row.build);
    own constant bigint := (SELECT entity FROM members WHERE (source, key) = (1, row_id));
    housemates bigint[];
    household bigint;
BEGIN
    IF to_regclass(format('pgmatch.%I', name || '_households')) IS NULL THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', format('matcher %L has no households', name),
            'They need a person''s name and an address among the matched columns.');
    END IF;
    IF own IS NULL THEN
        RETURN QUERY
        EXECUTE 'SELECT key, min(q.id), min(q.id) ' || pgmatch._unseen_rows('source = 1 AND key = $1') USING row_id;
        RETURN;
    END IF;
    EXECUTE format(
        'WITH housed AS (%s) SELECT array_agg(entity), min(household) FROM housed
         WHERE household = (SELECT household FROM housed WHERE entity = $1)',
        pgmatch._households_sql(build, pgmatch._neighbourhood_sql(build), 'counted', 'everyone'))
    INTO housemates, household USING own;
    RETURN QUERY
    SELECT key, entity, coalesce(household, own) FROM members
    WHERE source = 1 AND entity = ANY (housemates || own) ORDER BY entity, record;
END $$;
