-- The trigger: it queues what a statement changed, and has the guard look for duplicates among the new values.

-- A query for the rows whose key or watched values differ between two relations, either of which may be NULL.
-- `novel` is false when the matched values were there before, under this key or another.
CREATE OR REPLACE FUNCTION pgmatch._changes_sql(owner pgmatch._matcher, source pgmatch._source, before text, after text)
RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    fields text[] := pgmatch._watched(owner.fields, owner.options);
BEGIN
    IF before IS NULL THEN
        RETURN format('SELECT key, false AS gone, block, raw, true AS novel FROM (%s) n',
                      pgmatch._reader(source, fields, after));
    ELSIF after IS NULL THEN
        RETURN format('SELECT key, true AS gone, block, raw, false AS novel FROM (%s) o',
                      pgmatch._reader(source, fields, before));
    END IF;
    RETURN format(
        'WITH o AS NOT MATERIALIZED (%1$s)
         SELECT key, n.raw IS NULL AS gone, n.block, n.raw, CASE
             WHEN o.raw IS NOT NULL THEN (n.block, n.raw[:%3$s]) <> (o.block, o.raw[:%3$s])
             ELSE pgmatch._digest(n.raw, n.block) NOT IN (SELECT pgmatch._digest(raw, block) FROM o) END AS novel
         FROM (%2$s) n FULL JOIN o USING (key) WHERE (n.block, n.raw) IS DISTINCT FROM (o.block, o.raw)',
        pgmatch._reader(source, fields, before), pgmatch._reader(source, fields, after), cardinality(owner.fields));
END $$;

-- Queues one written row with its keys, so that the next row can find it, and acts on its best likely duplicate.
CREATE OR REPLACE FUNCTION pgmatch._guard_row(
    owner pgmatch._matcher, build pgmatch._build, mode text, written_source smallint, written_key text,
    written_block bigint, raw text[]
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    probe text[] := pgmatch._normalise_record(build, written_source, raw);
    probe_keys bigint[] := pgmatch._probe_keys(build, probe, written_block);
    hit record;
BEGIN
    FOR hit IN
        SELECT * FROM pgmatch._lookalikes(
            build, probe, written_block, probe_keys, pgmatch._targets(owner.id, written_source), 10, false,
            coalesce((owner.options -> 'guard_threshold')::real, 0.7)) h
        WHERE (h.source, h.key) <> (written_source, written_key) ORDER BY h.score DESC, h.first_id
    LOOP
        -- Editing a known duplicate is no new duplicate. Nor is a likeness that the worker has judged, or anybody else.
        CONTINUE WHEN EXISTS (
            SELECT FROM members a, members b
            WHERE owner.model IS NOT NULL
              AND (a.source, a.key, b.source, b.key) = (written_source, written_key, hit.source, hit.key)
              AND (a.entity = b.entity OR hit.score <= (
                  SELECT pgmatch._quick_score(build, x.norm, y.norm) FROM records x, records y
                  WHERE (x.id, y.id, x.block) = (a.record, b.record, y.block)))
            UNION ALL
            SELECT FROM decisions WHERE binding AND (left_source, left_key, right_source, right_key) IN (
                (written_source, written_key, hit.source, hit.key), (hit.source, hit.key, written_source, written_key))
            UNION ALL
            SELECT FROM flags f WHERE state <> 'cleared' AND (f.source, f.key, other_source, other_key) IN (
                (written_source, written_key, hit.source, hit.key), (hit.source, hit.key, written_source, written_key)));
        PERFORM pgmatch._object(owner, mode, written_source, hit.source, hit.key, hit.score) WHERE mode <> 'flag';
        INSERT INTO flags (source, key, other_source, other_key, score, state)
        VALUES (written_source, written_key, hit.source, hit.key, hit.score, 'suspected');
        EXIT;
    END LOOP;
    INSERT INTO queue (source, key, build, digest, block, norm, keys)
    VALUES (written_source, written_key, build.number, pgmatch._digest(raw, written_block), written_block, probe, probe_keys);
END $$;

-- Warns of a duplicate or refuses it. The existing row is named only to a role that may read its id and values.
CREATE OR REPLACE FUNCTION pgmatch._object(
    owner pgmatch._matcher, mode text, written_source smallint, hit_source smallint, hit_key text, score real
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    other pgmatch._source := (SELECT s FROM pgmatch._source s WHERE (matcher, number) = (owner.id, hit_source));
    names jsonb := pgmatch._current_columns(other);
    visible boolean := pgmatch._may(owner.name, 'read') OR (
        SELECT bool_and(has_column_privilege(pgmatch._caller(), c.oid, used.value, 'SELECT')
                        AND has_schema_privilege(pgmatch._caller(), c.relnamespace, 'USAGE') AND NOT c.relrowsecurity)
        FROM pg_class c, jsonb_each_text(names) used WHERE c.oid = other.relation);
    message text := CASE WHEN visible
        THEN format('this row looks like a duplicate of row %s of %s', hit_key, other.relation)
        ELSE 'this row looks like a duplicate of an existing row' END;
    detail text := jsonb_build_object('matcher', owner.name) || CASE WHEN visible
        THEN jsonb_build_object('source', other.name, 'id', hit_key, 'score', round(score::numeric, 3)) ELSE '{}' END;
BEGIN
    IF mode = 'reject' THEN
        RAISE EXCEPTION USING ERRCODE = '23M01', MESSAGE = message, DETAIL = detail,
            HINT = 'To write it anyway: SET LOCAL pgmatch.allow_duplicates = on;';
    END IF;
    RAISE WARNING USING ERRCODE = '01M01', MESSAGE = message, DETAIL = detail;
END $$;

-- No fault of ours may fail the user's write, and none may lose the change either. So it falls back: from guarding
-- to queueing, and from queueing to asking for the whole table to be compared.
CREATE OR REPLACE FUNCTION pgmatch._capture() RETURNS trigger
LANGUAGE plpgsql @as_owner@
SET debug_print_plan = off SET lock_timeout = '100ms' SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    owner pgmatch._matcher;
    source pgmatch._source;
    build pgmatch._build;
    setup record;
    mode text;
    changes text;
    change record;
BEGIN
    FOR attempt IN 1 .. 3 LOOP
        BEGIN
            IF attempt = 3 OR TG_OP = 'TRUNCATE' THEN
                PERFORM pgmatch._ask(TG_ARGV[0]::integer, 'reconcile');
                RETURN NULL;
            END IF;
            -- Under a snapshot older than the matcher there is no row, which STRICT makes a fault like any other.
            SELECT m, s, b INTO STRICT setup
            FROM pgmatch._matcher m JOIN pgmatch._source s ON s.matcher = m.id
            LEFT JOIN pgmatch._build b ON (b.matcher, b.number) = (m.id, m.build)
            WHERE m.id = TG_ARGV[0]::integer AND s.number = TG_ARGV[1]::smallint;
            owner := setup.m;
            source := setup.s;
            build := setup.b;
            IF TG_RELID <> source.relation THEN
                -- A detached partition keeps its triggers, and a replacement table may have them before we follow it.
                EXIT WHEN NOT pgmatch._descends(TG_RELID, source.relation);
            END IF;
            PERFORM pgmatch._enter(owner.id, owner.build);
            mode := CASE
                WHEN attempt = 2 OR owner.build IS NULL OR build.fields <> owner.fields
                     OR TG_OP = 'DELETE' OR TG_LEVEL = 'ROW' THEN 'off'
                WHEN owner.guard = 'reject' AND lower(current_setting('pgmatch.allow_duplicates', true)) IN ('on', 'true')
                    THEN 'flag'
                ELSE owner.guard END;
            IF mode = 'flag' THEN
                -- Reading pending rows could make a SERIALIZABLE writer fail.
                IF current_setting('transaction_isolation') = 'serializable'
                   OR EXISTS (SELECT FROM new_rows OFFSET pgmatch._limit('guarded_rows')) THEN
                    mode := 'off';
                END IF;
            END IF;
            changes := pgmatch._changes_sql(owner, source,
                CASE WHEN TG_OP = 'INSERT' THEN NULL WHEN TG_LEVEL = 'ROW' THEN '(SELECT ($2).*) t' ELSE 'old_rows t' END,
                CASE WHEN TG_OP = 'DELETE' THEN NULL WHEN TG_LEVEL = 'ROW' THEN '(SELECT ($3).*) t' ELSE 'new_rows t' END);
            IF mode = 'off' THEN
                EXECUTE format('INSERT INTO queue (source, key, gone) SELECT $1, key, gone FROM (%s) c', changes)
                USING source.number, OLD, NEW;
            ELSE
                FOR change IN EXECUTE changes LOOP
                    IF change.novel AND NOT change.gone THEN
                        PERFORM pgmatch._guard_row(owner, build, mode, source.number, change.key, change.block,
                                                   change.raw[:cardinality(owner.fields)]);
                    ELSE
                        INSERT INTO queue (source, key, gone) VALUES (source.number, change.key, change.gone);
                    END IF;
                END LOOP;
            END IF;
            RETURN NULL;
        EXCEPTION
            WHEN SQLSTATE '23M01' THEN RAISE;
            WHEN OTHERS THEN
                RAISE LOG 'pgmatch: attempt % to capture a write failed with SQLSTATE %', attempt, SQLSTATE;
                IF attempt = 3 THEN
                    RAISE WARNING 'pgmatch could not record this write' USING HINT = 'Run pgmatch.reconcile.';
                END IF;
        END;
    END LOOP;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._descends(relation regclass, root regclass) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN relation = root
        OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = relation AND pgmatch._descends(inhparent, root));
END $$;
