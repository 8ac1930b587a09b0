-- Decisions and labels: what people have said about pairs of rows.

-- Stores answers in place of earlier ones about the same pairs. A NULL answer only removes. A label never replaces a
-- decision. The lesser (source, key) goes on the left, so that a pair has one spelling.
CREATE OR REPLACE FUNCTION pgmatch._put_answers(
    origin_of text, left_of smallint, left_keys text[], right_of smallint, right_keys text[], answers boolean[]
) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    given pgmatch._decisions[];
BEGIN
    PERFORM pgmatch._fail('invalid_parameter_value', format('row %L is paired with itself', l),
        'Give two different rows.')
    FROM unnest(left_keys, right_keys, answers) p(l, r, same) WHERE (left_of, l) = (right_of, r) AND same IS NOT TRUE;
    given := ARRAY(
        SELECT DISTINCT CASE WHEN (left_of, l COLLATE "C") < (right_of, r)
            THEN (left_of, l, right_of, r, same, origin_of, true, pgmatch._caller(), now())::pgmatch._decisions
            ELSE (right_of, r, left_of, l, same, origin_of, true, pgmatch._caller(), now())::pgmatch._decisions END
        FROM unnest(left_keys, right_keys, answers) p(l, r, same) WHERE (left_of, l) <> (right_of, r));
    DELETE FROM decisions d USING unnest(given) g
    WHERE (d.left_source, d.left_key, d.right_source, d.right_key)
        = (g.left_source, g.left_key, g.right_source, g.right_key)
      AND (d.origin = 'label' OR origin_of = 'decision');
    INSERT INTO decisions SELECT * FROM unnest(given) g WHERE same IS NOT NULL AND NOT EXISTS (
        SELECT FROM decisions d
        WHERE (d.left_source, d.left_key, d.right_source, d.right_key)
            = (g.left_source, g.left_key, g.right_source, g.right_key));
END $$;

-- The rows that binding "same" decisions join to this one.
CREATE OR REPLACE FUNCTION pgmatch._decided_group(start_source smallint, start_key text)
RETURNS TABLE (source smallint, key text)
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE joined(source, key) AS (
        SELECT start_source, start_key
        UNION
        SELECT next.* FROM joined, LATERAL (
            SELECT right_source, right_key FROM decisions
            WHERE (left_source, left_key) = (joined.source, joined.key) AND same AND binding
            UNION ALL
            SELECT left_source, left_key FROM decisions
            WHERE (right_source, right_key) = (joined.source, joined.key) AND same AND binding
        ) next)
    SELECT * FROM joined
$$;

-- The binding decisions among those rows. If one of them says "different", they contradict each other.
CREATE OR REPLACE FUNCTION pgmatch._decided_within(start_source smallint, start_key text)
RETURNS SETOF pgmatch._decisions
LANGUAGE sql STABLE AS $$
    WITH joined AS (SELECT * FROM pgmatch._decided_group(start_source, start_key))
    SELECT d.* FROM joined l JOIN decisions d ON (d.left_source, d.left_key) = (l.source, l.key)
    WHERE d.binding AND (d.right_source, d.right_key) IN (TABLE joined)
$$;

-- Two decisions that contradict each other only together must not both pass the check.
CREATE OR REPLACE FUNCTION pgmatch._lock_decisions(matcher_id integer) RETURNS void
LANGUAGE sql AS $$ SELECT pg_advisory_xact_lock(pgmatch._lock_space() + 1, matcher_id) $$;

CREATE OR REPLACE FUNCTION pgmatch.decide(
    name text, left_id text, right_id text, same boolean, left_source text DEFAULT NULL, right_source text DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'review');
    one pgmatch._source := pgmatch._source_named(matcher_row, left_source, 1);
    other pgmatch._source := pgmatch._source_named(matcher_row, right_source, 2);
    one_keys text[] := pgmatch._stored_ids(one, ARRAY[left_id]);
    other_keys text[] := pgmatch._stored_ids(other, ARRAY[right_id]);
    earlier text;
BEGIN
    PERFORM pgmatch._lock_decisions(matcher_row.id);
    PERFORM pgmatch._put_answers('decision', one.number, one_keys, other.number, other_keys, ARRAY[same]);
    SELECT CASE WHEN NOT bool_and(d.same) THEN string_agg(
        format('%s and %s are %s (%s)', d.left_key, d.right_key, CASE WHEN d.same THEN 'the same' ELSE 'different' END,
               d.decided_by), '; ' ORDER BY d.same, d.decided_at)
        FILTER (WHERE NOT ARRAY[d.left_key, d.right_key] <@ (one_keys || other_keys)) END
    INTO earlier FROM pgmatch._decided_within(one.number, one_keys[1]) d;
    IF earlier IS NOT NULL AND same IS NOT NULL THEN
        PERFORM pgmatch._fail('23M02', 'this contradicts earlier decisions: ' || earlier,
            format('Withdraw one of them first: under Decisions in "pgmatch review %1$s", or with '
                   'SELECT pgmatch.decide(%1$L, left_id, right_id, NULL).', name));
    END IF;
    INSERT INTO queue (source, key, written)
    VALUES (one.number, one_keys[1], false), (other.number, other_keys[1], false);
END $$;

CREATE OR REPLACE FUNCTION pgmatch.add_labels(
    name text, left_ids text[], right_ids text[], same boolean[],
    left_source text DEFAULT NULL, right_source text DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'review');
    one pgmatch._source := pgmatch._source_named(matcher_row, left_source, 1);
    other pgmatch._source := pgmatch._source_named(matcher_row, right_source, 2);
BEGIN
    IF (cardinality(left_ids), cardinality(right_ids)) <> (cardinality(same), cardinality(same)) THEN
        PERFORM pgmatch._fail('invalid_parameter_value', 'the three arrays differ in length',
            'Give one answer per pair.');
    END IF;
    PERFORM pgmatch._put_answers('label', one.number, pgmatch._stored_ids(one, left_ids),
                                 other.number, pgmatch._stored_ids(other, right_ids), same);
    PERFORM pgmatch._ask(matcher_row.id, 'retrain');
END $$;

-- The table is read with the caller's rights. Rows with no label are passed over.
CREATE OR REPLACE FUNCTION pgmatch.add_labels_from(
    name text, labels regclass, left_source text DEFAULT NULL, right_source text DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgmatch._check_columns(labels, '{left_id,right_id,label}');
    EXECUTE format(
        'SELECT pgmatch.add_labels($1, array_agg(left_id::text), array_agg(right_id::text),
                                   array_agg(label::text::boolean), $2, $3)
         FROM %s WHERE label::text <> ''''', labels) USING name, left_source, right_source;
END $$;

-- How many pairs the model is unsure of and nobody has answered.
CREATE OR REPLACE FUNCTION pgmatch._unsure_pairs() RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH answered AS MATERIALIZED (
            SELECT least(a.record, b.record) AS one, greatest(a.record, b.record) AS other FROM decisions d
            JOIN members a ON (a.source, a.key) = (d.left_source, d.left_key)
            JOIN members b ON (b.source, b.key) = (d.right_source, d.right_key))
        SELECT count(*) FROM edges WHERE pgmatch._unsure(score)
          AND NOT EXISTS (SELECT FROM answered WHERE (one, other) = (left_record, right_record)));
END $$;
