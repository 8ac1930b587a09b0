-- The SQL that reads people's addresses from a build's records, for the households view.

-- The positions of the fields of these kinds, without those whose values have joined another field.
CREATE OR REPLACE FUNCTION pgmatch._fields_of(build pgmatch._build, kinds text[]) RETURNS integer[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT i FROM generate_subscripts(build.kinds, 1) i
                 WHERE build.kinds[i] = ANY (kinds) AND i <> ALL (coalesce(build.pools[:][1:1], '{}')) ORDER BY i)
$$;

CREATE OR REPLACE FUNCTION pgmatch._may_hold_several(build pgmatch._build, fields integer[]) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM unnest(fields) i, jsonb_each(build.styles) s
                   WHERE pgmatch._is_several(s.value ->> (i - 1)) OR i = ANY (build.pools))
$$;

-- The fields of each address that a record has. With two postcodes, as for billing and delivery, the first half of
-- the street fields belongs to the first.
CREATE OR REPLACE FUNCTION pgmatch._address_fields(build pgmatch._build)
RETURNS TABLE (streets integer[], postcode integer, town integer)
LANGUAGE sql STABLE AS $$
    SELECT lines[(n - 1) * each + 1 : n * each], postcodes[n], towns[n]
    FROM pgmatch._fields_of(build, '{address}') lines, pgmatch._fields_of(build, '{postcode}') postcodes,
         LATERAL (SELECT ARRAY(SELECT i FROM generate_subscripts(build.fields, 1) i
                               WHERE build.roles -> build.fields[i] ? 'town' ORDER BY i)) t(towns),
         LATERAL (SELECT greatest(cardinality(postcodes), cardinality(towns), 1)) l(localities),
         LATERAL (SELECT CASE WHEN cardinality(lines) % localities = 0 THEN localities ELSE 1 END) a(addresses),
         LATERAL (SELECT cardinality(lines) / addresses) e(each), generate_series(1, addresses) n
$$;

-- One address of the record r as rows of (street, postcode, town). Several values in its fields are read in step.
CREATE OR REPLACE FUNCTION pgmatch._address_sql(build pgmatch._build, streets integer[], postcode integer, town integer)
RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$SELECT nullif(concat_ws(' ', %s), ''), %s, %s %s$$,
        coalesce(string_agg(value, ', ' ORDER BY position) FILTER (WHERE position > 2), 'NULL'),
        min(value) FILTER (WHERE position = 1), min(value) FILTER (WHERE position = 2),
        CASE WHEN several THEN format('FROM unnest(%s) v(%s)',
            string_agg(format($$string_to_array(coalesce(%s, E'\n'), E'\n', '')$$, field), ', ' ORDER BY position),
            string_agg(value, ', ' ORDER BY position)) END)
    FROM pgmatch._may_hold_several(build, streets) several,
         unnest(ARRAY[postcode, town] || streets) WITH ORDINALITY f(i, position),
         LATERAL (SELECT coalesce('r.norm[' || i || ']', 'NULL::text')) n(field),
         LATERAL (SELECT CASE WHEN several THEN 'part' || position ELSE field END) v(value)
    GROUP BY several
$sql$;

-- The values of the first field of these kinds in the record r, as rows. There is one, NULL, if it has none.
CREATE OR REPLACE FUNCTION pgmatch._field_values_sql(build pgmatch._build, kinds text[]) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT CASE WHEN i IS NULL THEN 'SELECT NULL::text'
                WHEN pgmatch._may_hold_several(build, ARRAY[i])
                THEN format($$SELECT unnest(coalesce(string_to_array(r.norm[%s], E'\n', ''), '{NULL}'))$$, i)
                ELSE format('SELECT r.norm[%s]', i) END
    FROM (SELECT (pgmatch._fields_of(build, kinds))[1]) f(i)
$sql$;

-- A query with a row for each address and surname of each record. Values are hashed, with the record's block.
CREATE OR REPLACE FUNCTION pgmatch._residence_sql(build pgmatch._build) RETURNS text
LANGUAGE sql STABLE AS $sql$
    SELECT format($$
        SELECT m.entity, m.record, hashtextextended(street, r.block) AS street,
               -- "12 larch st" and "12 lrach st" are both "12 l s".
               hashtextextended(regexp_replace(street COLLATE "C", '(?<=[a-z])[a-z]+', '', 'g'), r.block) AS initials,
               -- A street with no number is no home, and nor is a post office box.
               street COLLATE "C" ~ '[0-9]' AND NOT starts_with(street, 'po box') AS numbered,
               hashtextextended(postcode, r.block) AS postcode, hashtextextended(town, r.block) AS town,
               hashtextextended(%s, r.block) AS surname, hashtextextended(r.norm[%s], 0) AS employer
        FROM members m JOIN %s r ON r.id = m.record, LATERAL (%s) a(street, postcode, town), LATERAL (%s) n(name) $$,
        CASE WHEN 'family_name' = ANY (build.kinds) THEN 'name' ELSE $$split_part(name, ' ', -1)$$ END,
        coalesce((pgmatch._fields_of(build, '{organisation}'))[1], 0),
        coalesce(pgmatch._schema(build.matcher, build.number) || '.records', 'pgmatch._records'),
        (SELECT string_agg(pgmatch._address_sql(build, streets, postcode, town), ' UNION ALL ')
         FROM pgmatch._address_fields(build)),
        pgmatch._field_values_sql(
            build, CASE WHEN 'family_name' = ANY (build.kinds) THEN '{family_name}' ELSE '{full_name}' END::text[]))
$sql$;
