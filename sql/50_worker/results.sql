-- The rows that the worker gives for edges and entities, and storing those of a batch.

CREATE OR REPLACE FUNCTION pgmatch._work_new_ids(matcher_id integer, count integer) RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    ids regclass;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    ids := pgmatch._id_sequence();
    RETURN ARRAY(SELECT nextval(ids) FROM generate_series(1, count));
END $$;

-- `refusals` are places in `reasons`, counted from 0. A rival of 0 is none.
CREATE OR REPLACE FUNCTION pgmatch._edge_rows(
    lefts bigint[], rights bigint[], scores real[], accepts boolean[], extras boolean[], refusals bigint[],
    rivals bigint[], reasons text[]
) RETURNS TABLE (
    left_record bigint, right_record bigint, score real, accepted boolean, extra boolean, refusal text, rival bigint
)
LANGUAGE sql IMMUTABLE AS $$
    SELECT unnest(lefts), unnest(rights), unnest(scores), unnest(accepts), unnest(extras),
           reasons[unnest(refusals) + 1], nullif(unnest(rivals), 0)
$$;

-- A NaN score is that of a record on its own.
CREATE OR REPLACE FUNCTION pgmatch._member_rows(
    ids bigint[], entities bigint[], sizes bigint[], scores real[], roots boolean[]
) RETURNS TABLE (record bigint, entity bigint, size bigint, score real, root boolean)
LANGUAGE sql IMMUTABLE AS $$
    SELECT unnest(ids), unnest(entities), unnest(sizes), nullif(unnest(scores), 'NaN'), unnest(roots)
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_put_edges(
    matcher_id integer, lefts bigint[], rights bigint[], scores real[], accepts boolean[], extras boolean[],
    refusals bigint[], rivals bigint[], reasons text[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    INSERT INTO edges AS e (left_record, right_record, score, accepted, extra, refusal, rival)
    SELECT * FROM pgmatch._edge_rows(lefts, rights, scores, accepts, extras, refusals, rivals, reasons)
    ON CONFLICT (left_record, right_record) DO UPDATE
    SET score = excluded.score, accepted = excluded.accepted, refusal = excluded.refusal, rival = excluded.rival
    WHERE (e.score, e.accepted, e.refusal, e.rival)
        IS DISTINCT FROM (excluded.score, excluded.accepted, excluded.refusal, excluded.rival);
END $$;

-- These records are all members already.
CREATE OR REPLACE FUNCTION pgmatch._work_put_members(
    matcher_id integer, ids bigint[], entities bigint[], sizes bigint[], scores real[], roots boolean[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET enable_seqscan = off AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    UPDATE members m SET entity = n.entity, size = n.size, score = n.score, root = n.root
    FROM pgmatch._member_rows(ids, entities, sizes, scores, roots) n
    WHERE m.record = n.record AND m.record = ANY (ids)
      AND (m.entity, m.size, m.score, m.root) IS DISTINCT FROM (n.entity, n.size, n.score, n.root);
END $$;
