-- Households: the people who live together. They are worked out when the view is read, so they cost a load nothing
-- and are as current as the entities.
--
-- Sharing an address is not transitive: somebody who has moved would join their old neighbours to their new ones. So
-- people of one surname first form families, through all their addresses. Each family then has one home, and the
-- families of one home are a household.
--
-- The functions below each give some steps of one WITH clause. The planner cannot estimate the size of such steps, and
-- a nested loop over two of them takes quadratic time. So each join is a FULL JOIN in a materialised step, which it
-- cannot run that way.

-- From `residence` to `placed`, which has each address's `dwelling`, and whether that is `communal`.
CREATE OR REPLACE FUNCTION pgmatch._dwellings_sql(has_localities boolean) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$
        -- An address with no postcode has the one that others give for that street in that town, if they agree.
        in_town AS (
            SELECT street, town, CASE WHEN count(postcode) = 0 THEN town
                                      WHEN min(postcode) = max(postcode) THEN min(postcode) END AS locality
            FROM residence WHERE street IS NOT NULL AND town IS NOT NULL GROUP BY 1, 2),
        located AS MATERIALIZED (
            SELECT r.*,
                   CASE WHEN numbered THEN hashint8extended(r.street, coalesce(postcode, locality, %s)) END AS dwelling
            FROM residence r FULL JOIN in_town USING (street, town)),
        occupancy AS (
            SELECT dwelling, count(*) AS residents, count(*) > %s OR count(DISTINCT surname) > %s
                   OR count(DISTINCT surname) > 1 AND count(employer) = count(*) AND min(employer) = max(employer)
                   AS communal
            FROM (SELECT dwelling, coalesce(min(surname), entity) AS surname, min(employer) AS employer
                  FROM located WHERE dwelling IS NOT NULL GROUP BY dwelling, entity) resident GROUP BY 1),
        placed AS MATERIALIZED (
            SELECT l.*, residents, coalesce(communal, false) AS communal
            FROM located l FULL JOIN occupancy USING (dwelling))$$,
        CASE WHEN has_localities THEN 'NULL' ELSE '0' END,
        pgmatch._limit('household_size'), pgmatch._limit('household_surnames'))
$sql$;

-- From `placed` to `family`, which has the lowest entity id of each entity's family, if it has one.
-- Chance is judged by the step `counted`, which has at least all the addresses that share a surname or a postcode with
-- one in `placed`, and by the number in the step `everyone`.
CREATE OR REPLACE FUNCTION pgmatch._families_sql(counted text, everyone text) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$
        named AS NOT MATERIALIZED (SELECT * FROM placed WHERE surname IS NOT NULL AND NOT communal),
        -- Some give no street, and the others all give the same.
        in_postcode AS MATERIALIZED (
            SELECT entities, (namesakes - 1.0) * (neighbours - 1) / (SELECT count(*) FROM %2$I) AS by_chance
            FROM (SELECT surname, postcode, array_agg(entity) AS entities FROM named WHERE postcode IS NOT NULL
                  GROUP BY 1, 2 HAVING min(entity) < max(entity) AND min(initials) = max(initials)
                                   AND count(initials) < count(*)) g
            FULL JOIN (SELECT surname, count(*) AS namesakes FROM %1$I GROUP BY 1) s USING (surname)
            FULL JOIN (SELECT postcode, count(*) AS neighbours FROM %1$I GROUP BY 1) p USING (postcode)),
        -- People of one surname are relatives if their addresses agree in one of these ways.
        relatives(entities) AS (
            SELECT array_agg(entity) FROM named WHERE initials IS NOT NULL AND postcode IS NOT NULL
            GROUP BY surname, CASE WHEN numbered THEN initials ELSE street END, postcode
            HAVING min(entity) < max(entity)
            UNION ALL
            SELECT array_agg(entity) FROM named WHERE numbered AND town IS NOT NULL
            GROUP BY surname, street, town HAVING min(entity) < max(entity)
            UNION ALL
            SELECT array_agg(entity) FROM named WHERE numbered GROUP BY surname, street
            HAVING min(entity) < max(entity) AND (min(postcode) < max(postcode) OR min(town) < max(town)) IS NOT TRUE
            UNION ALL
            SELECT entities FROM in_postcode WHERE entities IS NOT NULL AND by_chance < 0.1),
        kin AS (
            SELECT link, entity, entities[1] AS family
            FROM (SELECT row_number() OVER () AS link, entities
                  FROM (SELECT DISTINCT ARRAY(SELECT DISTINCT unnest(entities) ORDER BY 1) AS entities FROM relatives) r
                  WHERE cardinality(entities) <= %3$s) links, unnest(entities) entity),
        family AS (SELECT entity, min(family) AS family FROM (%4$s) spread GROUP BY 1)$$,
        counted, everyone, pgmatch._limit('household_size'), pgmatch._spread_sql(pgmatch._spread_sql('TABLE kin')))
$sql$;

-- Passes the lowest id on from each entity to its other relatives. Each round reaches one link further.
CREATE OR REPLACE FUNCTION pgmatch._spread_sql(kin text) RETURNS text
LANGUAGE sql IMMUTABLE AS $sql$
    SELECT format($$SELECT link, entity, min(family) OVER (PARTITION BY link) AS family
                    FROM (SELECT link, entity, min(family) OVER (PARTITION BY entity) AS family FROM (%s) k) k$$, kin)
$sql$;

-- A query for (entity, household), with the entities that may live with another. `first_steps` must give `residence`.
CREATE OR REPLACE FUNCTION pgmatch._households_sql(build pgmatch._build, first_steps text, counted text, everyone text)
RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$
        WITH %s, %s, %s,
        tenant AS MATERIALIZED (
            SELECT dwelling, coalesce(family, entity) AS family, record
            FROM (SELECT * FROM placed WHERE residents > 1 AND NOT communal) p FULL JOIN family USING (entity)),
        shared AS (
            SELECT *, count(*) OVER (PARTITION BY family) AS homes
            FROM (SELECT dwelling, family, max(record) AS record, count(*) OVER (PARTITION BY dwelling) AS families
                  FROM tenant WHERE dwelling IS NOT NULL GROUP BY 1, 2) t
            WHERE families > 1),
        -- Of the homes that a family shares, it takes the one that it, or those who moved with it, gave last.
        home AS (
            SELECT DISTINCT ON (family) family, dwelling FROM shared
            ORDER BY family, max(record) FILTER (WHERE homes > 1) OVER (PARTITION BY dwelling) DESC, dwelling),
        housed AS MATERIALIZED (
            SELECT coalesce(entity, family) AS entity, coalesce(household, family) AS household FROM family
            FULL JOIN (SELECT family, min(family) OVER (PARTITION BY dwelling) AS household FROM home) h USING (family))
        SELECT entity, min(household) AS household FROM housed GROUP BY 1$$,
        first_steps,
        pgmatch._dwellings_sql(
            EXISTS (SELECT FROM pgmatch._address_fields(build) WHERE coalesce(postcode, town) IS NOT NULL)),
        pgmatch._families_sql(counted, everyone))
$sql$;

-- The view stays once it exists, since the user's own may stand on it. It reads the build in use, or else the first.
CREATE OR REPLACE FUNCTION pgmatch._households_view(matcher_id integer)
RETURNS TABLE (suffix text, comment text, query text)
LANGUAGE sql STABLE AS $sql$
    SELECT 'households', format('The household of each row of %s: the people who live together.', s.name), format(
        'SELECT e.*, coalesce(h.household, e.entity_id) AS household_id
         FROM (SELECT %1$s, entity AS entity_id FROM members WHERE source = 1 UNION ALL SELECT %1$s, min(q.id) %2$s) e
         LEFT JOIN (%3$s) h ON h.entity = e.entity_id',
        pgmatch._typed_key_list(s, 'household_id'), pgmatch._unseen_rows('source = 1'),
        pgmatch._households_sql(
            b.build, format('residence AS MATERIALIZED (%s)', pgmatch._residence_sql(b.build)), 'placed', 'placed'))
    FROM pgmatch._matcher m JOIN pgmatch._source s ON (s.matcher, s.number) = (m.id, 1)
    LEFT JOIN pgmatch._run r ON r.matcher = m.id,
    LATERAL (SELECT pgmatch._build_numbered(m.id, coalesce(m.build, r.build))) b(build)
    WHERE m.id = matcher_id AND (to_regclass(format('pgmatch.%I', m.name || '_households')) IS NOT NULL OR EXISTS (
        SELECT FROM pgmatch._build WHERE matcher = m.id AND 'address' = ANY (kinds)
                                     AND kinds && (@kinds:person@ || @kinds:name_part@)))
$sql$;

-- Takes the view off an old build, which would take it along when it is dropped.
CREATE OR REPLACE FUNCTION pgmatch._move_households(matcher_row pgmatch._matcher) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    view constant regclass := to_regclass(format('pgmatch.%I', matcher_row.name || '_households'));
BEGIN
    IF view IS NOT NULL THEN
        EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', view,
                       (SELECT query FROM pgmatch._households_view(matcher_row.id)));
    END IF;
END $$;
