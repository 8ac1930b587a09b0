-- What a task of a run reads of its own part, and what tasks leave for each other.

CREATE OR REPLACE FUNCTION pgmatch._work_course(
    matcher_id integer, build integer,
    OUT sampled boolean, OUT from_edges boolean, OUT scans_sample boolean, OUT beside_changes boolean
)
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    SELECT r.sample IS NOT NULL, r.from_edges INTO sampled, from_edges FROM pgmatch._run r WHERE matcher = matcher_id;
    -- A link's training also seeks the candidates of labelled records, so it goes by the index.
    scans_sample := sampled AND pgmatch._task_count(matcher_id, 'scan') > 0
                AND (SELECT count(*) FROM pgmatch._source WHERE matcher = matcher_id) = 1;
    beside_changes := pgmatch._goes_beside_changes(matcher_id, build);
END $$;

-- The first id of each task of a step.
CREATE OR REPLACE FUNCTION pgmatch._work_ranges(matcher_id integer, build integer, of_step text) RETURNS bigint[]
LANGUAGE sql @as_owner@ AS $$
    SELECT pgmatch._admit(matcher_id, 'admin');
    SELECT ARRAY(SELECT first_id FROM pgmatch._task WHERE (matcher, step) = (matcher_id, of_step) ORDER BY 1)
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_send(
    matcher_id integer, build integer, of_topic text, for_parts bigint[], contents bytea[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    INSERT INTO parcels (topic, part, packed) SELECT of_topic, unnest(for_parts), unnest(contents);
END $$;

-- Finds the candidates of these records, and leaves them as pgmatch/worker/queries/candidates.py reads them.
CREATE OR REPLACE FUNCTION pgmatch._store_candidates(matcher_id integer, ids bigint[], everyone boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO parcels (topic, part, packed)
    SELECT 'candidates', record >> 10, string_agg(int8send(record) || int8send(other), '')
    FROM pgmatch._candidates_of(matcher_id, ids, everyone) GROUP BY 2;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_collect(matcher_id integer, build integer, of_topic text, for_parts bigint[])
RETURNS SETOF bytea
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN QUERY SELECT packed FROM parcels WHERE topic = of_topic AND part = ANY (for_parts);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_all_ids(matcher_id integer, build integer, first_id bigint, last_id bigint)
RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN ARRAY(SELECT id FROM records WHERE id BETWEEN first_id AND last_id);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_stored_edges(
    matcher_id integer, build integer, first_id bigint, last_id bigint,
    OUT lefts bigint[], OUT rights bigint[], OUT scores real[]
)
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    SELECT array_agg(left_record), array_agg(right_record), array_agg(score) INTO lefts, rights, scores
    FROM edges WHERE left_record BETWEEN first_id AND last_id AND NOT extra;
END $$;

-- What the records of a range must be linked together with, whatever their scores: the id of the entity that they have
-- or had, since its parts compete for that id, and the first record that shares a value which forces a match.
CREATE OR REPLACE FUNCTION pgmatch._work_ties(
    matcher_id integer, build integer, first_id bigint, last_id bigint, OUT ones bigint[], OUT others bigint[]
)
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    SELECT array_agg(record), array_agg(other) INTO ones, others FROM (
        SELECT record, entity FROM members
        UNION ALL SELECT record, pgmatch._first_entity(record, entity) FROM departed JOIN records ON id = record
        UNION ALL SELECT record, (SELECT min(record) FROM identities WHERE code = own.code) FROM identities own
    ) tie(record, other)
    WHERE record BETWEEN first_id AND last_id AND other <> record;
END $$;
