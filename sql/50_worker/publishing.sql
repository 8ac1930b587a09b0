-- A run's result. Each part stages how it differs from what is stored, and one transaction publishes all the
-- differences, so readers see the old result or the new one.

-- The edges are all those whose left record is among `ids`.
CREATE OR REPLACE FUNCTION pgmatch._work_stage_edges(
    matcher_id integer, build integer, ids bigint[], lefts bigint[], rights bigint[], scores real[], accepts boolean[],
    extras boolean[], refusals bigint[], rivals bigint[], reasons text[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET enable_seqscan = off
SET enable_nestloop = off SET jit = off SET work_mem = '64MB' AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    INSERT INTO new_edges (left_record, right_record, score, accepted, extra, refusal, rival)
    SELECT left_record, right_record, n.score, n.accepted, n.extra, n.refusal, n.rival
    FROM pgmatch._edge_rows(lefts, rights, scores, accepts, extras, refusals, rivals, reasons) n
    FULL JOIN (SELECT * FROM edges WHERE left_record = ANY ((SELECT ids)::bigint[])) e
        USING (left_record, right_record)
    WHERE (n.score, n.accepted, n.extra, n.refusal, n.rival)
        IS DISTINCT FROM (e.score, e.accepted, e.extra, e.refusal, e.rival);
END $$;

-- Whether the golden records that were made from the build in use hold for the same rows in another build.
CREATE OR REPLACE FUNCTION pgmatch._inherits_golden(made pgmatch._build, in_use pgmatch._build) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT made.number <> in_use.number AND in_use.golden_rules IS NOT NULL
       AND (made.settings_checksum, made.format, made.watched, made.kinds, made.styles, made.pools) IS NOT DISTINCT FROM
           (in_use.settings_checksum, in_use.format, in_use.watched, in_use.kinds, in_use.styles, in_use.pools)
$$;

CREATE OR REPLACE FUNCTION pgmatch._work_stage_members(
    matcher_id integer, build integer, ids bigint[], entities bigint[], sizes bigint[], scores real[], roots boolean[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET enable_seqscan = off
SET enable_nestloop = off SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    in_use constant pgmatch._build := pgmatch._build_in_use(matcher_id);
    rewritten bigint[] := '{}';
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    IF pgmatch._inherits_golden(pgmatch._build_numbered(matcher_id, build), in_use) THEN
        EXECUTE format('SELECT ARRAY(SELECT id FROM (SELECT id, digest FROM records WHERE id = ANY ($1)
                                                     EXCEPT SELECT id, digest FROM %I.records WHERE id = ANY ($1)) r)',
                       pgmatch._schema(matcher_id, in_use.number)) INTO rewritten USING ids;
    END IF;
    INSERT INTO new_members (record, entity, former, size, score, source, root, regrouped, key)
    SELECT record, n.entity, m.entity, n.size, n.score, r.source, n.root, regrouped, r.key
    FROM pgmatch._member_rows(ids, entities, sizes, scores, roots) n
    LEFT JOIN (SELECT * FROM members WHERE record = ANY ((SELECT ids)::bigint[])) m USING (record)
    CROSS JOIN LATERAL (SELECT (n.entity, n.size, n.root) IS DISTINCT FROM (m.entity, m.size, m.root)
                               OR record = ANY (rewritten)) changed(regrouped)
    JOIN (SELECT * FROM records WHERE id = ANY ((SELECT ids)::bigint[])) r ON r.id = record
    WHERE regrouped OR n.score IS DISTINCT FROM m.score;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_stage_history(
    matcher_id integer, build integer, merges boolean[], olds bigint[], news bigint[], sizes bigint[], moved bigint[]
) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    INSERT INTO new_history SELECT * FROM pgmatch._events(merges, olds, news, sizes, moved);
END $$;

-- The rows that the build no longer has.
CREATE OR REPLACE FUNCTION pgmatch._absent_rows() RETURNS TABLE (source smallint, key text, id bigint)
LANGUAGE sql STABLE AS $$
    SELECT source, key, min(id)
    FROM (SELECT source, key, record AS id FROM members m WHERE NOT EXISTS (SELECT FROM records r WHERE r.id = m.record)
          UNION ALL SELECT source, key, id FROM queue JOIN covered ON entry = id) k
    WHERE NOT EXISTS (SELECT FROM records r WHERE (r.source, r.key) = (k.source, k.key))
    GROUP BY source, key
$$;

-- These rows leave, with their edges and the golden records that they were in.
CREATE OR REPLACE FUNCTION pgmatch._drop_rows(
    matcher_id integer, build integer, sources smallint[], keys text[], ids bigint[]
) RETURNS void
LANGUAGE plpgsql STRICT AS $$
BEGIN
    DELETE FROM edges WHERE left_record = ANY (ids) OR right_record = ANY (ids);
    DELETE FROM golden WHERE entity IN (SELECT entity FROM members WHERE record = ANY (ids));
    PERFORM pgmatch._depart(matcher_id, coalesce((pgmatch._build_in_use(matcher_id)).number, build),
                            sources, keys, ids);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._analyse_results() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    ANALYZE members (record, entity, source, root), edges;
END $$;

-- Gives ids to the staged entities that need new ones, in the order of their first records.
CREATE OR REPLACE FUNCTION pgmatch._name_new_entities() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    ids constant regclass := pgmatch._id_sequence();
BEGIN
    WITH named AS MATERIALIZED (
        SELECT stand_in, nextval(ids) AS id
        FROM (SELECT DISTINCT entity FROM new_members WHERE regrouped AND entity < 0 ORDER BY 1 DESC) n(stand_in)
    ), told AS (UPDATE new_history SET new_entity = id FROM named WHERE new_entity = stand_in)
    UPDATE new_members SET entity = id FROM named WHERE regrouped AND entity = stand_in;
END $$;

-- A new model changes nearly every score. With room on its page, a row is updated without a new entry in each index.
CREATE OR REPLACE FUNCTION pgmatch._leave_room_for_scores(matcher_id integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT model IS NULL AND NOT options @> '{"temporary": true}' FROM pgmatch._matcher WHERE id = matcher_id) THEN
        ALTER TABLE members SET (fillfactor = 60);
        ALTER TABLE edges SET (fillfactor = 50);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_publish(matcher_id integer, build integer) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET random_page_cost = 1 SET work_mem = '64MB' AS $$
DECLARE
    in_use constant pgmatch._build := pgmatch._build_in_use(matcher_id);
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id, build);
    IF pgmatch._goes_beside_changes(matcher_id, build) THEN
        -- Catching up has dropped the absent rows.
        PERFORM pgmatch._note_relinked(matcher_id, ARRAY(SELECT record FROM new_members WHERE regrouped));
    ELSIF EXISTS (SELECT FROM pgmatch._run WHERE (matcher, action) = (matcher_id, 'rebuild')) THEN
        PERFORM pgmatch._drop_rows(matcher_id, build, array_agg(source), array_agg(key), array_agg(id))
        FROM pgmatch._absent_rows();
    END IF;
    PERFORM pgmatch._name_new_entities();
    IF EXISTS (SELECT FROM members) THEN
        DELETE FROM edges e USING new_edges n
        WHERE (e.left_record, e.right_record) = (n.left_record, n.right_record) AND n.score IS NULL;
        INSERT INTO edges (left_record, right_record, score, accepted, extra, refusal, rival)
        SELECT left_record, right_record, score, accepted, extra, refusal, rival FROM new_edges WHERE score IS NOT NULL
        ON CONFLICT (left_record, right_record) DO UPDATE SET (score, accepted, extra, refusal, rival)
            = (excluded.score, excluded.accepted, excluded.extra, excluded.refusal, excluded.rival);
        DELETE FROM golden WHERE entity IN (SELECT unnest(ARRAY[entity, former]) FROM new_members WHERE regrouped);
        UPDATE members m SET entity = n.entity, size = n.size, score = n.score, root = n.root
        FROM new_members n WHERE m.record = n.record;
    ELSE
        PERFORM pgmatch._leave_room_for_scores(matcher_id);
        INSERT INTO edges (left_record, right_record, score, accepted, extra, refusal, rival)
        SELECT left_record, right_record, score, accepted, extra, refusal, rival FROM new_edges WHERE score IS NOT NULL;
    END IF;
    INSERT INTO members (record, entity, size, score, source, root, key)
    SELECT record, entity, size, score, source, root, key FROM new_members WHERE former IS NULL;
    PERFORM pgmatch._note_events(ARRAY(
        SELECT (merged, entity, new_entity, records)::pgmatch._new_history FROM new_history));
    UPDATE pgmatch._build b SET golden_rules = in_use.golden_rules
    WHERE (matcher, number) = (matcher_id, build) AND pgmatch._inherits_golden(b, in_use);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._work_drop_golden(matcher_id integer, ids bigint[]) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    PERFORM pgmatch._enter(matcher_id);
    DELETE FROM golden WHERE record = ANY (ids);
    PERFORM pgmatch._note_relinked(matcher_id, ids);
END $$;

-- Whether a build is so small that one transaction may write something for each of its records.
CREATE OR REPLACE FUNCTION pgmatch._is_written_at_once(build pgmatch._build) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT build.records <= coalesce((options -> 'range_size')::integer, 10000)
    FROM pgmatch._matcher WHERE id = build.matcher
$$;

-- Gives each entity of a run's result its golden record. A large first load has no earlier ones to replace at a
-- stroke, so it leaves them to a further run, whose tasks workers can share. A temporary matcher has none.
-- `lacking` has a record of each entity that may need one, or is NULL if that is not known.
CREATE OR REPLACE FUNCTION pgmatch._complete_golden(ended pgmatch._run, lacking bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    matcher_row constant pgmatch._matcher := (SELECT m FROM pgmatch._matcher m WHERE id = ended.matcher);
    made constant pgmatch._build := pgmatch._build_numbered(ended.matcher, ended.build);
BEGIN
    IF matcher_row.options @> '{"temporary": true}' THEN
        RETURN;
    ELSIF made.golden_rules = pgmatch._golden_rules(matcher_row) AND cardinality(lacking) <= 50000 THEN
        PERFORM pgmatch._refresh_golden(ended.matcher, ended.build, ARRAY(
            SELECT record FROM members
            WHERE entity = ANY (ARRAY(SELECT DISTINCT entity FROM members WHERE record = ANY (lacking)))));
        RETURN;
    END IF;
    PERFORM pgmatch._drop_outdated_golden(ended.matcher, ended.build);
    IF matcher_row.model IS NULL AND NOT pgmatch._is_written_at_once(made) THEN
        INSERT INTO pgmatch._run (matcher, action, build, model)
        VALUES (ended.matcher, 'golden', ended.build, ended.model);
        PERFORM pgmatch._add_tasks(ended.matcher, pgmatch._steps_of('golden'),
                                   pgmatch._milestones(ended.matcher, 'SELECT entity FROM members WHERE root'));
    ELSE
        PERFORM pgmatch._add_missing_golden(ended.matcher, ended.build);
    END IF;
END $$;

-- Ends a run: from this commit on, searches and live changes use its build and its model.
CREATE OR REPLACE FUNCTION pgmatch._work_finish_run(matcher_id integer) RETURNS void
LANGUAGE plpgsql @as_owner@ SET plan_cache_mode = force_custom_plan SET maintenance_work_mem = '256MB' AS $$
DECLARE
    run pgmatch._run;
    lacking_golden bigint[];
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'admin');
    DELETE FROM pgmatch._run WHERE matcher = matcher_id RETURNING * INTO run;
    PERFORM pgmatch._enter(matcher_id, run.build);
    PERFORM pgmatch._index_results(matcher_id);
    IF pgmatch._goes_beside_changes(matcher_id, run.build) THEN
        lacking_golden := ARRAY(TABLE relinked);
        UPDATE pgmatch._build SET live_after = NULL WHERE (matcher, number) = (matcher_id, run.build);
    ELSE
        PERFORM pgmatch._analyse_results();
    END IF;
    PERFORM pgmatch._dequeue(matcher_id, ARRAY(SELECT entry FROM covered), NULL);
    DELETE FROM departed d USING members m WHERE m.record = d.record;
    UPDATE pgmatch._source SET predates_readers = false WHERE matcher = matcher_id AND predates_readers;
    PERFORM pgmatch._clear_work();
    PERFORM pgmatch._reshape_golden(matcher_id);
    PERFORM pgmatch._create_views(matcher_id, only_missing => true);
    PERFORM pgmatch._complete_golden(run, lacking_golden);
    UPDATE pgmatch._build b SET weights = m.weights FROM pgmatch._model m
    WHERE (b.matcher, b.number, m.matcher, m.version) = (matcher_id, run.build, matcher_id, run.model);
    UPDATE pgmatch._matcher SET build = run.build, model = run.model WHERE id = matcher_id;
END $$;
