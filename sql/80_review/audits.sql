-- Audits: random samples of pairs by which a result is measured. Their answers bind nothing and train nothing.

CREATE OR REPLACE FUNCTION pgmatch._review_tables() RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY['audits', 'audit_pairs', 'revisions', 'claims'];

CREATE OR REPLACE FUNCTION pgmatch._joined_pairs() RETURNS numeric
LANGUAGE sql STABLE AS $$ SELECT coalesce(sum(size::bigint * (size - 1) / 2), 0) FROM members WHERE root $$;

-- An audit needs every record's candidates. This is the plan for finding them by a scan, if one can: see _can_scan.
CREATE OR REPLACE FUNCTION pgmatch._audit_scan_plan(matcher_id integer, build integer)
RETURNS TABLE (k integer, margin integer, crossed bigint, targets jsonb)
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'review');
    PERFORM pgmatch._enter(matcher_id, build);
    RETURN QUERY
    SELECT p.k, p.margin, p.crossed,
           (SELECT jsonb_object_agg(number, pgmatch._targets(matcher_id, number))
            FROM pgmatch._source WHERE matcher = matcher_id)
    FROM plan p WHERE p.channels = '{keys}' AND p.depth = 0 AND pgmatch._reference(matcher_id) IS NULL;
END $$;

-- The probes of these records, as _store_probes would store them.
CREATE OR REPLACE FUNCTION pgmatch._audit_probes(matcher_id integer, build integer, ids bigint[])
RETURNS TABLE (source smallint, packed bytea)
LANGUAGE plpgsql @as_owner@ SET enable_seqscan = off SET enable_memoize = off SET work_mem = '64MB' AS $$
DECLARE
    p pgmatch._plan;
    counted record;
    piece record;
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'review');
    PERFORM pgmatch._enter(matcher_id, build);
    p := pgmatch._current_plan();
    counted := pgmatch._token_counts();
    FOR piece IN SELECT * FROM pgmatch._by_source(ids) LOOP
        RETURN QUERY
        EXECUTE format($sql$SELECT $5, coalesce(string_agg(packed, ''), '') FROM (%s) made$sql$,
                       pgmatch._probes_sql(p, everyone => false))
        USING p, piece.ids, counted.known, counted.counts, piece.source;
    END LOOP;
END $$;

-- Call it in the snapshot from which the pairs were drawn.
CREATE OR REPLACE FUNCTION pgmatch._put_audit(
    name text, design jsonb, for_page boolean, lefts bigint[], rights bigint[], strata bigint[]
) RETURNS integer
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    audit_id integer;
BEGIN
    PERFORM pgmatch._open(name, 'review');
    INSERT INTO audits (design, for_page, joined_pairs) VALUES (design, for_page, pgmatch._joined_pairs())
    RETURNING id INTO audit_id;
    INSERT INTO audit_pairs (audit, left_record, right_record, stratum, place)
    SELECT audit_id, * FROM unnest(lefts, rights, strata) WITH ORDINALITY;
    RETURN audit_id;
END $$;

-- The audit that has most of these pairs of ids, or the latest of several such.
CREATE OR REPLACE FUNCTION pgmatch._audit_with(name text, left_ids text[], right_ids text[]) RETURNS integer
LANGUAGE plpgsql STABLE @as_owner@ SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    PERFORM pgmatch._open(name, 'read');
    RETURN (
        SELECT audit FROM unnest(left_ids, right_ids) given(one, other)
        JOIN members a ON a.key = one JOIN members b ON b.key = other
        JOIN audit_pairs ON (left_record, right_record) = (least(a.record, b.record), greatest(a.record, b.record))
        GROUP BY audit ORDER BY count(DISTINCT place) DESC, audit DESC LIMIT 1);
END $$;

-- Of those that were drawn on the review page.
CREATE OR REPLACE FUNCTION pgmatch._latest_audit(name text, answered boolean) RETURNS integer
LANGUAGE plpgsql STABLE @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._open(name, 'read');
    RETURN (SELECT max(audit) FROM audit_pairs JOIN audits ON id = audit
            WHERE for_page AND (same IS NOT NULL OR NOT answered));
END $$;

-- `growth` is the change since then in the pairs of rows that share an entity, as a share of those at the time.
CREATE OR REPLACE FUNCTION pgmatch._audit(name text, audit_id integer)
RETURNS TABLE (design jsonb, drawn_at timestamptz, growth float8)
LANGUAGE plpgsql STABLE @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._open(name, 'read');
    RETURN QUERY
    SELECT a.design, a.drawn_at, ((pgmatch._joined_pairs() - joined_pairs) / greatest(joined_pairs, 1))::float8
    FROM audits a WHERE id = audit_id;
END $$;

-- The earlier source stands on the left. A pair that has lost a row has no ids, and `together` is NULL.
CREATE OR REPLACE FUNCTION pgmatch._audited_pairs(name text, audit_id integer)
RETURNS TABLE (
    place integer, left_source text, left_id text, right_source text, right_id text, stratum smallint,
    together boolean, same boolean, answered_by text, answered_at timestamptz
)
LANGUAGE plpgsql STABLE @as_owner@ AS $$
DECLARE
    matcher_row pgmatch._matcher := pgmatch._open(name, 'read');
BEGIN
    RETURN QUERY
    SELECT p.place, ends.*, p.stratum, a.entity = b.entity, p.same, p.answered_by, p.answered_at
    FROM audit_pairs p LEFT JOIN members a ON a.record = left_record LEFT JOIN members b ON b.record = right_record
    LEFT JOIN LATERAL pgmatch._named_pair(matcher_row.id, ROW(a.*)::pgmatch._members, ROW(b.*)::pgmatch._members) ends
        ON a.record IS NOT NULL AND b.record IS NOT NULL
    WHERE audit = audit_id ORDER BY p.place;
END $$;

-- NULL takes the answer back. Returns when it was stored.
CREATE OR REPLACE FUNCTION pgmatch._answer_audit(name text, audit_id integer, of_place integer, answer boolean)
RETURNS timestamptz
LANGUAGE plpgsql @as_owner@ AS $$
BEGIN
    PERFORM pgmatch._open(name, 'review');
    UPDATE audit_pairs SET same = answer, answered_by = pgmatch._caller(), answered_at = now()
    WHERE (audit, place) = (audit_id, of_place);
    RETURN now();
END $$;

-- The answers to the latest audit that has any, for `evaluate --audit` and `train --labels` to read.
CREATE OR REPLACE FUNCTION pgmatch._audit_view(source_names text) RETURNS TABLE (suffix text, comment text, query text)
LANGUAGE sql IMMUTABLE AS $view$
    SELECT 'audit', 'The answers to the latest audit on the review page. They bind nothing and train nothing.',
        format($$
            SELECT %1$s[least(a.source, b.source)] AS left_source,
                   CASE WHEN a.source <= b.source THEN a.key ELSE b.key END AS left_id,
                   %1$s[greatest(a.source, b.source)] AS right_source,
                   CASE WHEN a.source <= b.source THEN b.key ELSE a.key END AS right_id,
                   same AS label, answered_by, answered_at
            FROM audit_pairs JOIN members a ON a.record = left_record JOIN members b ON b.record = right_record
            WHERE same IS NOT NULL AND audit = (SELECT max(audit) FROM audit_pairs WHERE same IS NOT NULL) $$,
            source_names)
$view$;
