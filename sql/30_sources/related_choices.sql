-- How a related table joins its source, which of its columns help, and what their fields are called.

-- The foreign keys between two tables, in either direction.
CREATE OR REPLACE FUNCTION pgmatch._foreign_keys_between(source regclass, related regclass)
RETURNS TABLE (name text, related_columns text[], source_columns text[], is_parent boolean)
LANGUAGE sql STABLE AS $$
    SELECT min(conname::text COLLATE "default"), pgmatch._names_of(related, ends.own),
           pgmatch._names_of(source, ends.theirs), ends.is_parent
    FROM pg_constraint, LATERAL (VALUES
        (conrelid, confrelid, conkey, confkey, false), (confrelid, conrelid, confkey, conkey, true)
    ) ends(one, other, own, theirs, is_parent)
    WHERE contype = 'f' AND (ends.one, ends.other) = (related, source) AND related <> source
    GROUP BY ends.own, ends.theirs, ends.is_parent
$$;

-- The source that a table is related to, and the columns that join them, in the order of that source's key.
CREATE OR REPLACE FUNCTION pgmatch._find_link(
    matcher_name text, related regclass, options jsonb,
    OUT source pgmatch._source, OUT related_columns text[], OUT source_columns text[], OUT is_parent boolean
)
LANGUAGE plpgsql AS $$
DECLARE
    named constant text[] := ARRAY(
        SELECT v #>> '{}' FROM jsonb_path_query(options, '$.foreign_key[*] ? (@ != null)') v);
    sources constant pgmatch._source[] := ARRAY(
        SELECT pgmatch._renamed(s) FROM pgmatch._sources(matcher_name) s
        WHERE s.serves IS NULL AND s.name = coalesce(_find_link.options ->> 'source', s.name));
    link record;
BEGIN
    IF cardinality(sources) = 0 THEN
        PERFORM pgmatch._fail('undefined_object',
            format('matcher %L has no source named %L', matcher_name, options ->> 'source'),
            'The view pgmatch.sources lists them.');
    ELSIF options ->> 'on' IS NOT NULL THEN
        source := sources[1];
        SELECT array_agg(key), array_agg(value) INTO related_columns, source_columns
        FROM jsonb_each_text(options -> 'on');
        is_parent := NOT source_columns @> source.key_columns
            AND (related_columns = '{id}' OR pgmatch._is_unique(related, related_columns));
        PERFORM pgmatch._check_key(related, jsonb_build_object('key', related_columns));
        PERFORM pgmatch._check_key(source.relation, jsonb_build_object('key', source_columns));
    ELSE
        SELECT s, k.*, count(*) OVER () AS choices, string_agg(k.name, ', ') OVER () AS listing INTO link
        FROM unnest(sources) s, pgmatch._foreign_keys_between(s.relation, related) k
        WHERE named IN ('{}', ARRAY[k.name], CASE WHEN k.is_parent THEN k.source_columns ELSE k.related_columns END);
        IF NOT FOUND THEN
            PERFORM pgmatch._fail('invalid_foreign_key',
                format('there is no foreign key %sbetween %s and %s', nullif(array_to_string(named, ', ') || ' ', ' '),
                       related, (SELECT string_agg(s.relation_name, ' or ') FROM unnest(sources) s)),
                'Say how they join, with an option such as {"on": {"its column": "the source''s column"}}.');
        ELSIF link.choices > 1 THEN
            PERFORM pgmatch._fail('invalid_foreign_key',
                format('several foreign keys join %s to the matcher: %s', related, link.listing),
                format('Choose one with an option such as {"foreign_key": %s}.', to_jsonb(link.name)));
        END IF;
        source := link.s;
        related_columns := link.related_columns;
        source_columns := link.source_columns;
        is_parent := link.is_parent;
    END IF;
    SELECT array_agg(own ORDER BY at), array_agg(theirs ORDER BY at) INTO related_columns, source_columns
    FROM unnest(related_columns, source_columns) c(own, theirs), array_position(source.key_columns, theirs) at;
END $$;

-- How both ends of a link are spelt, in the terms of _key_sql, so that equal values are equal text.
CREATE OR REPLACE FUNCTION pgmatch._link_types(source pgmatch._source, related pgmatch._source) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT array_agg(CASE WHEN own LIKE '%citext' OR theirs LIKE '%citext' THEN 'caseless' WHEN own = theirs THEN own
                          WHEN 'bpchar' IN (own, theirs) THEN 'bpchar' ELSE 'text' END ORDER BY at)
    FROM unnest(pgmatch._key_types(related.relation, related.key_columns),
                pgmatch._key_types(source.relation, pgmatch._texts(source.links -> related.number::text)))
        WITH ORDINALITY t(own, theirs, at)
$$;

-- The columns that say who or where somebody is, with the caller's rights. Of a parent that has a name, only that:
-- its other columns would count the same evidence again.
CREATE OR REPLACE FUNCTION pgmatch._telling_columns(related regclass, link text[], is_parent boolean) RETURNS text[]
LANGUAGE sql AS $$
    WITH judged AS (
        SELECT column_name, at,
               kind = ANY (@kinds:whole_name@ || @kinds:name_part@) OR roles ? 'name' AS naming,
               kind = ANY (@kinds:contact@ || @kinds:address_part@) OR roles ? 'town'
                   OR pgmatch._kind_by_table(related, column_name) IS NOT NULL AS reaching
        FROM pgmatch._column_choices(related, NULL, jsonb_build_object('exclude', link))
                 WITH ORDINALITY c(column_name, kind, style, reason, at),
             LATERAL (SELECT pgmatch._infer_roles(ARRAY[column_name], ARRAY[kind]) -> column_name) r(roles)
        WHERE kind IS NOT NULL AND (is_parent OR NOT pgmatch._is_array(related, column_name)))
    SELECT coalesce(array_agg(column_name ORDER BY at) FILTER (WHERE naming AND is_parent),
                    array_agg(column_name ORDER BY at) FILTER (WHERE reaching),
                    array_agg(column_name ORDER BY at) FILTER (WHERE naming))
    FROM judged
$$;

-- The kind of a column whose name leaves that to its table's, as in phones.number and addresses.line1. It tells even
-- while the table is empty.
CREATE OR REPLACE FUNCTION pgmatch._kind_by_table(relation regclass, column_name text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT hint FROM pg_class, pgmatch._infer_hint(relname) hint
    WHERE oid = relation AND (hint = ANY (@kinds:contact@) AND column_name ~* '^(address|number|value)$'
                              OR hint = 'address' AND column_name ~* '^line_?[12]?$')
$$;

-- The field that a related column feeds unless a mapping says otherwise. A parent's is named after the link, as
-- company_name is. A child's keeps its name, and so joins a field of that name, if the name says what it holds.
CREATE OR REPLACE FUNCTION pgmatch._field_for(
    related regclass, column_name text, parent_link text[], fields text[]
) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN parent_link IS NOT NULL THEN CASE WHEN starts_with(column_name, stem || '_') THEN column_name
                                               ELSE stem || '_' || column_name END
        WHEN by_table = ANY (@kinds:contact@) THEN by_table
        WHEN column_name = ANY (fields) AND coalesce(hint, 'name') IN ('name', 'label', 'code')
            THEN relname || '_' || column_name
        ELSE column_name END::name::text COLLATE "default"
    FROM pg_class, pgmatch._infer_hint(column_name) hint, pgmatch._kind_by_table(related, column_name) by_table,
         LATERAL (SELECT coalesce(substring(parent_link[cardinality(parent_link)], '^(.+?)(?:_id|Id|ID)$'),
                                  relname::text COLLATE "default")) s(stem)
    WHERE oid = related
$$;

-- The child and parent tables that the caller may read and that have such columns.
CREATE OR REPLACE FUNCTION pgmatch._offered_tables(source regclass) RETURNS TABLE (name text, reason text)
LANGUAGE sql AS $$
    WITH neighbour AS MATERIALIZED (
        SELECT DISTINCT c.oid::regclass AS related FROM pg_constraint k
        JOIN pg_class c ON c.oid IN (k.conrelid, k.confrelid) AND c.oid <> source
        WHERE k.contype = 'f' AND k.conparentid = 0 AND source IN (k.conrelid, k.confrelid)
          AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')
    ), link AS MATERIALIZED (
        SELECT related, k.*, count(*) OVER (PARTITION BY related) > 1 AS one_of_several
        FROM neighbour, pgmatch._foreign_keys_between(source, related) k
        ORDER BY related::text, k.name LIMIT pgmatch._limit('related_tables'))
    SELECT related::text, format('a %s table; match on it too with pgmatch.add_related(name, %L, %L%s)',
        CASE WHEN is_parent THEN 'parent' ELSE 'child' END, related, columns,
        CASE WHEN one_of_several THEN format(', %L', jsonb_build_object('foreign_key', link.name)) END)
    FROM link, pgmatch._telling_columns(related, related_columns, is_parent) columns WHERE columns IS NOT NULL
$$;
