-- Following an entity's id through merges and splits.

-- The entity that this one has been merged into, or itself. A merged id follows its rows through later splits, and
-- follows the id that took it in once those rows are gone.
CREATE OR REPLACE FUNCTION pgmatch._successor(entity_id bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    merged pgmatch._history;
    holder bigint;
BEGIN
    LOOP
        SELECT * INTO merged FROM history WHERE entity = entity_id AND event = 'merge' AND NOT undone;
        EXIT WHEN NOT FOUND;
        holder := (SELECT mode() WITHIN GROUP (ORDER BY entity) FROM members WHERE record = ANY (merged.records));
        EXIT WHEN holder IS NOT NULL;
        entity_id := merged.new_entity;
    END LOOP;
    RETURN coalesce(holder, entity_id);
END $$;

-- Today's id for one that was stored earlier. NULL if all the entity's rows have been deleted.
CREATE OR REPLACE FUNCTION pgmatch.current_entity(name text, entity_id bigint) RETURNS bigint
LANGUAGE plpgsql @as_owner@ STRICT AS $$
BEGIN
    PERFORM pgmatch._open(name, 'read');
    entity_id := pgmatch._successor(entity_id);
    RETURN CASE WHEN EXISTS (SELECT FROM members WHERE entity = entity_id)
                  OR EXISTS (SELECT FROM queue WHERE id = entity_id) THEN entity_id END;
END $$;

-- The events that brought records into these entities, or into the ids that were merged into them, oldest first.
CREATE OR REPLACE FUNCTION pgmatch._work_arrivals(matcher_id integer, entities bigint[])
RETURNS TABLE (entity_id bigint, origin bigint, merged boolean, happened float8, moved bigint[])
LANGUAGE plpgsql STABLE @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id);
    RETURN QUERY
    WITH RECURSIVE lineage(heir, id) AS (
        SELECT id, id FROM unnest(entities) id
        UNION
        SELECT heir, entity FROM lineage JOIN history ON new_entity = id WHERE event = 'merge' AND NOT undone)
    SELECT heir, entity, event = 'merge', date_part('epoch', happened_at), records
    FROM lineage JOIN history ON new_entity = id WHERE NOT undone AND records IS NOT NULL ORDER BY happened_at, entity;
END $$;

-- `moved` lists the records of one event after another, and `sizes` says how many each has.
CREATE OR REPLACE FUNCTION pgmatch._events(
    merges boolean[], olds bigint[], news bigint[], sizes bigint[], moved bigint[]
) RETURNS SETOF pgmatch._new_history
LANGUAGE sql IMMUTABLE AS $$
    SELECT merged, old, new, moved[last - size + 1 : last]
    FROM (SELECT *, sum(size) OVER (ORDER BY position) AS last
          FROM unnest(merges, olds, news, sizes) WITH ORDINALITY e(merged, old, new, size, position)) events
$$;

CREATE OR REPLACE FUNCTION pgmatch._note_events(events pgmatch._new_history[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    UPDATE history SET undone = true
    WHERE entity IN (SELECT new_entity FROM unnest(events)) AND event = 'merge' AND NOT undone;
    INSERT INTO history (event, entity, new_entity, records)
    SELECT CASE WHEN merged THEN 'merge' ELSE 'split' END, entity, new_entity, records FROM unnest(events);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_put_history(
    matcher_id integer, merges boolean[], olds bigint[], news bigint[], sizes bigint[], moved bigint[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    PERFORM pgmatch._note_events(ARRAY(SELECT e FROM pgmatch._events(merges, olds, news, sizes, moved) e));
END $$;
