-- Changing decisions from the review page, in steps that can be undone exactly.

-- Holds off all other decisions until the transaction ends, so that what the page checks stays true until it writes.
CREATE OR REPLACE FUNCTION pgmatch._begin_revision(name text) RETURNS void
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._lock_decisions((pgmatch._open(name, 'review')).id);
END $$;

CREATE OR REPLACE FUNCTION pgmatch._decide_members(
    matcher_row pgmatch._matcher, a pgmatch._members, b pgmatch._members, same boolean
) RETURNS void
LANGUAGE sql AS $$
    SELECT pgmatch.decide(matcher_row.name, a.key, b.key, same, one.name, other.name)
    FROM pgmatch._source one, pgmatch._source other
    WHERE (one.matcher, one.number, other.matcher, other.number) = (matcher_row.id, a.source, matcher_row.id, b.source)
$$;

-- The pairs of a step, with their members. Those of a row that has left are NULL.
CREATE OR REPLACE FUNCTION pgmatch._revised(wanted bigint)
RETURNS TABLE (revision pgmatch._revisions, a pgmatch._members, b pgmatch._members)
LANGUAGE sql STABLE AS $$
    SELECT ROW(r.*)::pgmatch._revisions, ROW(a.*)::pgmatch._members, ROW(b.*)::pgmatch._members FROM revisions r
    LEFT JOIN members a ON a.record = left_record LEFT JOIN members b ON b.record = right_record WHERE step = wanted
$$;

-- `answers` lists [left_source, left_id, right_source, right_id, same]. Returns the number of this step.
CREATE OR REPLACE FUNCTION pgmatch._revise(name text, answers jsonb) RETURNS bigint
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'review');
    this_step bigint;
    given jsonb;
    one pgmatch._members;
    other pgmatch._members;
BEGIN
    PERFORM pgmatch._lock_decisions(matcher_row.id);
    this_step := (SELECT coalesce(max(step), 0) + 1 FROM revisions);
    FOR given IN SELECT jsonb_array_elements(answers) LOOP
        one := pgmatch._member(pgmatch._source_named(matcher_row, given ->> 0), given ->> 1);
        other := pgmatch._member(pgmatch._source_named(matcher_row, given ->> 2), given ->> 3);
        IF one.record IS NULL OR other.record IS NULL THEN
            PERFORM pgmatch._fail('object_not_in_prerequisite_state',
                format('rows %s and %s have not both been matched yet', one.key, other.key), 'Wait for a worker.');
        END IF;
        INSERT INTO revisions (step, left_record, right_record, answer, replaced, revised_by)
        SELECT this_step, one.record, other.record, (given ->> 4)::boolean,
               coalesce(jsonb_agg(to_jsonb(d) - 'left_key' - 'right_key'), '[]'), pgmatch._caller()
        FROM pgmatch._decided_between(one, other) d;
    END LOOP;
    -- What the answers replace goes first, since it could contradict one of them on the way.
    PERFORM pgmatch._decide_members(matcher_row, a, b, NULL) FROM pgmatch._revised(this_step)
    WHERE (revision).replaced <> '[]';
    PERFORM pgmatch._decide_members(matcher_row, a, b, (revision).answer) FROM pgmatch._revised(this_step)
    WHERE (revision).answer IS NOT NULL;
    RETURN this_step;
END $$;

-- What has happened since a step that keeps it from being undone, if anything.
CREATE OR REPLACE FUNCTION pgmatch._overtaken(step bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT min(CASE
        WHEN (a).record IS NULL OR (b).record IS NULL THEN 'One of its rows has been deleted'
        WHEN d.decided_at <> (revision).revised_at THEN
            format('%s has since decided that %s and %s are %s', d.decided_by, (a).key, (b).key,
                   CASE WHEN d.same THEN 'the same' ELSE 'different' END)
        WHEN d.decided_at IS NULL AND (revision).answer IS NOT NULL THEN
            format('The decision about %s and %s has since been withdrawn', (a).key, (b).key) END)
    FROM pgmatch._revised(step) LEFT JOIN LATERAL pgmatch._decided_between(a, b) d ON true
$$;

-- Puts back what one of the caller's steps replaced, with its author and time. Returns NULL, or why it never can.
CREATE OR REPLACE FUNCTION pgmatch._undo_revision(name text, wanted bigint) RETURNS text
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'review');
    done boolean;
    obstacle text;
BEGIN
    PERFORM pgmatch._lock_decisions(matcher_row.id);
    done := (SELECT bool_and(undone) FROM revisions WHERE step = wanted AND revised_by = pgmatch._caller());
    obstacle := CASE WHEN done IS NULL THEN 'You took no such step' WHEN NOT done THEN pgmatch._overtaken(wanted) END;
    IF done OR obstacle IS NOT NULL THEN
        RETURN obstacle;
    END IF;
    PERFORM pgmatch._decide_members(matcher_row, a, b, NULL) FROM pgmatch._revised(wanted);
    INSERT INTO decisions
    SELECT ordered.* FROM pgmatch._revised(wanted),
        jsonb_populate_recordset(NULL::pgmatch._decisions, (revision).replaced) earlier,
        pgmatch._about_pair(earlier, (a).source, (a).key, (b).source, (b).key) ordered;
    IF EXISTS (SELECT FROM pgmatch._revised(wanted), pgmatch._decided_within((a).source, (a).key) d
               WHERE (revision).replaced @> '[{"binding": true}]' AND NOT d.same) THEN
        PERFORM pgmatch._fail('23M02', 'what this step replaced contradicts later decisions',
            'Withdraw those first.');
    END IF;
    UPDATE revisions SET undone = true WHERE step = wanted;
    RETURN NULL;
END $$;
