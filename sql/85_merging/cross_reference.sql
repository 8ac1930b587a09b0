-- pgmatch's side of a merge: which rows it is about, which of them survives, and the record of that.

-- The source with its table and columns as they are now, for a caller who may merge its rows.
CREATE OR REPLACE FUNCTION pgmatch._source_to_merge(name text, source_name text) RETURNS pgmatch._source
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    stored constant pgmatch._source := pgmatch._source_named(pgmatch._open(name, 'review'), source_name);
    source constant pgmatch._source := pgmatch._as_it_is_now(stored);
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = source.relation AND relkind IN ('r', 'p')) THEN
        PERFORM pgmatch._fail('wrong_object_type', format('%s is not a table', stored.relation_name),
            'Only the rows of a table can be merged.');
    END IF;
    PERFORM pgmatch._require_privileges(source.relation, '{UPDATE}');
    RETURN source;
END $$;

-- The ids of an entity's rows in one source. It refuses an entity that may no longer be as the caller saw it.
CREATE OR REPLACE FUNCTION pgmatch._keys_to_merge(name text, source_name text, entity_id bigint) RETURNS text[]
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
DECLARE
    matcher_row constant pgmatch._matcher := pgmatch._open(name, 'review');
    origin constant pgmatch._source := pgmatch._source_named(matcher_row, source_name);
    state constant text := (SELECT s.state FROM pgmatch.status s WHERE s.name = matcher_row.name);
    keys constant text[] := ARRAY(
        SELECT key FROM members WHERE entity = entity_id AND source = origin.number ORDER BY record);
    successor constant bigint := pgmatch.current_entity(name, entity_id);
BEGIN
    IF state NOT IN ('ready', 'rebuilding') THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state',
            format('matcher %L is %s, so its entities may be out of date', name, state),
            'Merge once pgmatch.status shows it as ready.');
    ELSIF successor IS NULL THEN
        PERFORM pgmatch._fail('no_data_found',
            format('matcher %L has no entity %s', name, coalesce(entity_id::text, 'NULL')),
            format('Take an entity_id from pgmatch.%s.', pgmatch._entities_view(name, origin)));
    ELSIF successor <> entity_id THEN
        PERFORM pgmatch._fail('no_data_found', format('entity %s is now part of entity %s', entity_id, successor),
            'Look at the rows of that one before you merge it.');
    ELSIF cardinality(keys) < 2 THEN
        PERFORM pgmatch._fail('no_data_found',
            format('entity %s has no duplicates in %s to merge', entity_id, origin.name),
            'pgmatch.decide joins two rows that the model keeps apart.');
    END IF;
    PERFORM pgmatch._refuse_unsettled(pgmatch._build_in_use(matcher_row.id), entity_id);
    RETURN keys;
END $$;

-- A change that has been taken back is none.
CREATE OR REPLACE FUNCTION pgmatch._has_unseen_change(in_use pgmatch._build, member pgmatch._members) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    origin constant pgmatch._source := (
        SELECT s FROM pgmatch._source s WHERE (matcher, number) = (in_use.matcher, member.source));
BEGIN
    IF pgmatch._completes(in_use, origin) THEN
        RETURN (SELECT (block, raw) FROM rows WHERE id = member.record)
            IS DISTINCT FROM (SELECT (block, raw) FROM pgmatch._present_rows(in_use, origin, ARRAY[member.key]));
    END IF;
    RETURN EXISTS (SELECT FROM queue WHERE (key, source) = (member.key, member.source) AND (written OR compared))
        AND (SELECT digest FROM records WHERE id = member.record)
            IS DISTINCT FROM (SELECT digest FROM pgmatch._last_entry(in_use, member.source, member.key));
END $$;

-- An edit or a decision that no worker has seen may be about to split the entity.
CREATE OR REPLACE FUNCTION pgmatch._refuse_unsettled(in_use pgmatch._build, entity_id bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT pgmatch._fail('object_not_in_prerequisite_state', format('entity %s is out of date: %s', entity_id, reason),
                         'Let a worker catch up, and look the entity up again.')
    FROM (
        SELECT format('row %s has been changed or deleted', m.key) FROM members m
        WHERE m.entity = entity_id AND pgmatch._has_unseen_change(in_use, ROW(m.*))
        UNION ALL
        SELECT format('rows %s and %s are decided to be different', a.key, b.key) FROM members a
        JOIN decisions d ON (d.left_source, d.left_key) = (a.source, a.key) AND d.binding AND NOT d.same
        JOIN members b ON (d.right_source, d.right_key) = (b.source, b.key) AND b.entity = a.entity
        WHERE a.entity = entity_id) unsettled(reason)
    LIMIT 1
$$;

-- The merge that has given this row to another, if one has.
CREATE OR REPLACE FUNCTION pgmatch._merge_of(member pgmatch._members) RETURNS SETOF pgmatch._merges
LANGUAGE sql STABLE AS $$
    SELECT g.* FROM merged l JOIN merges g ON g.id = l.merge
    WHERE (l.key, l.source, l.record) = (member.key, member.source, member.record) AND l.latest
$$;

-- The row that is asked for, or else an earlier survivor, or else the oldest: by a key that counts, the lowest.
CREATE OR REPLACE FUNCTION pgmatch._choose_survivor(origin pgmatch._source, entity_id bigint, keys text[], asked text)
RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    wanted constant text := CASE WHEN asked IS NOT NULL THEN (pgmatch._stored_ids(origin, ARRAY[asked]))[1] END;
    chosen record;
BEGIN
    SELECT m.key, earlier.id AS lost_in INTO chosen
    FROM members m LEFT JOIN pgmatch._merge_of(ROW(m.*)) earlier ON earlier.survivor = ANY (keys)
    WHERE m.entity = entity_id AND m.source = origin.number AND m.key = coalesce(wanted, m.key)
    ORDER BY EXISTS (SELECT FROM pgmatch._merge_of(ROW(m.*))),
             EXISTS (SELECT FROM merges g WHERE (g.survivor, g.source) = (m.key, m.source) AND state <> 'undone') DESC,
             CASE WHEN origin.key_types = '{bigint}' THEN m.key::bigint END, m.record
    LIMIT 1;
    IF NOT FOUND THEN
        PERFORM pgmatch._fail('invalid_parameter_value', format('row %s is not in entity %s', wanted, entity_id),
            format('Choose the survivor from: %s.', array_to_string(keys[:20], ', ')));
    ELSIF chosen.lost_in IS NOT NULL THEN
        PERFORM pgmatch._fail('invalid_parameter_value',
            format('row %s cannot survive, since merge %s has merged it into another', chosen.key, chosen.lost_in),
            'Undo that merge first, or choose another survivor.');
    END IF;
    RETURN chosen.key;
END $$;

-- {column: value} of the entity's golden record, for the fields that are one whole column of this source.
-- A union fits only an array.
CREATE OR REPLACE FUNCTION pgmatch._golden_values(
    matcher_row pgmatch._matcher, origin pgmatch._source, entity_id bigint
) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_object_agg(name, g.cells[at]), '{}')
    FROM golden g, jsonb_array_elements(matcher_row.golden) WITH ORDINALITY l(field, at),
         LATERAL (SELECT origin.columns -> (field ->> 'name')) c(names), LATERAL (SELECT names ->> 0) n(name)
    WHERE g.entity = entity_id AND g.cells[at] IS NOT NULL AND jsonb_array_length(names) = 1
      AND (matcher_row.options -> 'golden' ->> (field ->> 'name') IS DISTINCT FROM 'union'
           OR pgmatch._column_type(origin.relation, name) LIKE '%[]')
      AND name = ANY ((SELECT pgmatch._column_names(origin.relation))::text[])
      AND name <> ALL ((SELECT pgmatch._fixed_columns(origin))::text[])
      AND field ->> 'name' <> ALL (pgmatch._related_fields(matcher_row.id))
$$;

-- Enters a merge of the rows `keys`, which the caller has locked. `repeats` is an earlier merge that did the same.
CREATE OR REPLACE FUNCTION pgmatch._record_merge(
    name text, source_name text, entity_id bigint, keys text[], asked text,
    OUT merge_id bigint, OUT survivor text, OUT losers text[], OUT golden jsonb, OUT repeats bigint
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
#variable_conflict use_variable
DECLARE
    matcher_row constant pgmatch._matcher := pgmatch._open(name, 'review');
    origin constant pgmatch._source := pgmatch._source_to_merge(name, source_name);
BEGIN
    IF keys IS DISTINCT FROM pgmatch._keys_to_merge(name, source_name, entity_id) THEN
        PERFORM pgmatch._fail('object_not_in_prerequisite_state', format('entity %s has just changed', entity_id),
            'Look at its rows again before you merge it.');
    END IF;
    survivor := pgmatch._choose_survivor(origin, entity_id, keys, asked);
    losers := array_remove(keys, survivor);
    golden := pgmatch._golden_values(matcher_row, origin, entity_id);
    SELECT CASE WHEN count(*) FILTER (WHERE earlier.survivor = survivor) = count(*) THEN max(earlier.id) END
    INTO repeats FROM members m LEFT JOIN pgmatch._merge_of(ROW(m.*)) earlier ON true
    WHERE m.entity = entity_id AND m.source = origin.number AND m.key <> survivor;

    INSERT INTO merges AS g (source, survivor, merged_by) VALUES (origin.number, survivor, pgmatch._caller())
    RETURNING g.id INTO merge_id;
    INSERT INTO merged (merge, source, key, record, inherited)
    SELECT merge_id, m.source, m.key, m.record, false FROM members m
    WHERE m.entity = entity_id AND m.source = origin.number AND m.key <> survivor
    UNION ALL
    SELECT merge_id, l.source, l.key, l.record, true FROM merges g JOIN merged l ON l.merge = g.id AND l.latest
    WHERE g.survivor = ANY (losers) AND g.source = origin.number AND l.key <> ALL (keys);
    PERFORM pgmatch._mark_latest(origin.number, ARRAY(SELECT l.key FROM merged l WHERE l.merge = merge_id));
    PERFORM pgmatch._hold_together(merge_id, origin.number, survivor, losers);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._mark_latest(of_source smallint, keys text[]) RETURNS void
LANGUAGE sql AS $$
    UPDATE merged l
    SET latest = l.merge = (SELECT max(o.merge) FROM merged o WHERE (o.key, o.source) = (l.key, l.source))
    WHERE l.key = ANY (keys) AND l.source = of_source
$$;

CREATE OR REPLACE FUNCTION pgmatch._merges_view(source_names text) RETURNS TABLE (suffix text, comment text, query text)
LANGUAGE sql IMMUTABLE AS $sql$
    SELECT 'merges', 'Each row that pgmatch.merge has merged, with the row that stands for it now.', format($$
        SELECT l.merge AS merge_id, %s[l.source] AS source, l.key AS id, g.survivor AS survivor_id,
               m.entity AS entity_id, g.merged_by, g.merged_at
        FROM merged l JOIN merges g ON g.id = l.merge LEFT JOIN members m ON (m.key, m.source) = (g.survivor, g.source)
        WHERE l.latest $$, source_names)
$sql$;
