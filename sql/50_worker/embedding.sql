-- What the worker needs to keep a build's vectors current. A record is embedded again only if its values changed.

CREATE OR REPLACE FUNCTION pgmatch._work_vector_channel(matcher_id integer, build integer) RETURNS text
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN pgmatch._vector_channel();
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_judge_vectors(matcher_id integer, build integer, lefts bigint[], rights bigint[])
RETURNS boolean
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN pgmatch._judge_vectors(lefts, rights);
END $$;

-- Takes over the embeddings of the build in use where they still hold, and adds the tasks for the rest.
CREATE OR REPLACE FUNCTION pgmatch._work_begin_embedding(matcher_id integer, build integer, weights real[])
RETURNS void
LANGUAGE plpgsql @as_owner@ SET work_mem = '64MB' AS $$
DECLARE
    made pgmatch._build;
    previous text;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    UPDATE pgmatch._build SET vectors = pgmatch._vector_channel() WHERE (matcher, number) = (matcher_id, build)
    RETURNING * INTO made;
    INSERT INTO gram_weights SELECT weights WHERE made.vectors = 'vectors';
    SELECT pgmatch._schema(matcher_id, b.number) INTO previous
    FROM pgmatch._build b JOIN pgmatch._matcher m ON (m.id, m.build) = (b.matcher, b.number)
    WHERE m.id = matcher_id AND b.number <> made.number AND (b.vectors, made.vectors) = ('semantic', 'semantic')
      AND b.embedding_model IS NOT DISTINCT FROM made.embedding_model;
    IF FOUND THEN
        EXECUTE format('INSERT INTO vectors (record, block, source, embedding)
                        SELECT r.id, r.block, r.source, v.embedding
                        FROM records r JOIN %1$I.records o USING (id, norm) JOIN %1$I.vectors v ON v.record = o.id
                        ORDER BY r.id', previous);
    END IF;
    PERFORM pgmatch._add_tasks(matcher_id, pgmatch._steps_of('embed'), pgmatch._milestones(
        matcher_id, 'SELECT id FROM records WHERE NOT EXISTS (SELECT FROM vectors WHERE record = id)'));
    -- A trial has added vectors to a plan that was to be scanned.
    PERFORM pgmatch._add_matching(matcher_id, NULL) WHERE pgmatch._task_count(matcher_id, 'scan') > 0;
END $$;

-- Those of these records that have no vector, in order.
CREATE OR REPLACE FUNCTION pgmatch._work_unembedded(matcher_id integer, build integer, ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN ARRAY(SELECT unnest(ids) EXCEPT SELECT record FROM vectors WHERE record = ANY (ids) ORDER BY 1);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_gram_weights(matcher_id integer, build integer) RETURNS real[]
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN (SELECT weights FROM gram_weights);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_put_vectors(matcher_id integer, build integer, ids bigint[], flat real[])
RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    PERFORM pgmatch._put_vectors(ids, flat);
END $$;

-- `halves` has each vector in pgvector's binary form.
CREATE OR REPLACE FUNCTION pgmatch._work_vectors(
    matcher_id integer, build integer, ids bigint[], OUT found_ids bigint[], OUT halves bytea[]
)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    PERFORM pgmatch._enter(matcher_id, build);
    SELECT array_agg(record), array_agg(pgmatch._halfvec_bytes(embedding)) INTO found_ids, halves
    FROM vectors WHERE record = ANY (ids);
END $$;

-- A live batch replaces its records. These two carry the vectors across, for the records that come out the same.
CREATE OR REPLACE FUNCTION pgmatch._vectors_with_values(ids bigint[]) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('id', r.id, 'norm', r.norm, 'embedding', v.embedding::real[]))
    FROM records r JOIN vectors v ON v.record = r.id WHERE r.id = ANY (ids)
$$;

CREATE OR REPLACE FUNCTION pgmatch._restore_vectors(saved jsonb) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO vectors (record, block, source, embedding)
    SELECT r.id, r.block, r.source, pgmatch._as_halfvec(s.embedding)
    FROM jsonb_to_recordset(saved) s(id bigint, norm text[], embedding real[]) JOIN records r USING (id, norm)
$$;
