-- What a merge means for decisions. Its rows stay one entity, and decisions about a loser pass to the survivor.
-- Each decision that a merge makes or hands on has the merge's mark after `decided_by`, by which unmerge finds it.

CREATE OR REPLACE FUNCTION pgmatch._merge_mark(merge_id bigint) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT ' (merge ' || merge_id::text || ')' $$;

-- The decision with these two rows as its pair, the lesser on the left.
CREATE OR REPLACE FUNCTION pgmatch._about_pair(
    decision pgmatch._decisions, one_source smallint, one_key text, other_source smallint, other_key text
) RETURNS pgmatch._decisions
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF (one_source, one_key COLLATE "C") > (other_source, other_key) THEN
        RETURN pgmatch._about_pair(decision, other_source, other_key, one_source, one_key);
    END IF;
    decision.left_source := one_source;
    decision.left_key := one_key;
    decision.right_source := other_source;
    decision.right_key := other_key;
    RETURN decision;
END $$;

-- A loser whose emails and addresses have moved to the survivor no longer looks like it. These decisions bind, but
-- teach the model nothing, since most merges only follow it.
CREATE OR REPLACE FUNCTION pgmatch._hold_together(merge_id bigint, of_source smallint, survivor text, losers text[])
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    bond pgmatch._decisions;
BEGIN
    bond.same := true;
    bond.origin := 'merge';
    bond.binding := true;
    bond.decided_by := pgmatch._caller() || pgmatch._merge_mark(merge_id);
    bond.decided_at := now();
    INSERT INTO decisions
    SELECT d.* FROM unnest(losers) loser, pgmatch._about_pair(bond, of_source, survivor, of_source, loser) d
    ON CONFLICT DO NOTHING;
    INSERT INTO queue (source, key, written) VALUES (of_source, survivor, false);
END $$;

-- These rows are about to leave, and their decisions to be shelved. The survivor of each merged one gets a copy.
CREATE OR REPLACE FUNCTION pgmatch._bequeath_decisions(sources smallint[], keys text[]) RETURNS void
LANGUAGE plpgsql STRICT SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    loser record;
    decision pgmatch._decisions;
    other record;
BEGIN
    -- The lock waits for an unmerge that is under way, which would not see the copies.
    FOR loser IN
        SELECT l.merge, l.source, l.key, g.survivor FROM unnest(sources, keys) leaving(source, key)
        JOIN merged l USING (source, key) JOIN members m USING (source, key, record)
        JOIN merges g ON g.id = l.merge AND g.state <> 'undone'
        JOIN members heir ON (heir.key, heir.source) = (g.survivor, g.source)
        ORDER BY l.merge FOR SHARE OF g
    LOOP
        FOR decision IN
            SELECT * FROM decisions WHERE origin <> 'merge'
               AND ((left_source, left_key) = (loser.source, loser.key)
                    OR (right_source, right_key) = (loser.source, loser.key))
        LOOP
            SELECT * INTO other FROM (VALUES (decision.left_source, decision.left_key),
                                             (decision.right_source, decision.right_key)) side(source, key)
            WHERE (source, key) NOT IN ((loser.source, loser.key), (loser.source, loser.survivor))
              AND NOT EXISTS (SELECT FROM merged l
                              WHERE (l.merge, l.source, l.key) = (loser.merge, side.source, side.key));
            CONTINUE WHEN NOT FOUND;
            decision := pgmatch._about_pair(decision, loser.source, loser.survivor, other.source, other.key);
            decision.decided_by := decision.decided_by || pgmatch._merge_mark(loser.merge);
            INSERT INTO decisions SELECT (decision).* WHERE NOT EXISTS (
                SELECT FROM decisions d WHERE (d.left_source, d.left_key, d.right_source, d.right_key)
                    = (decision.left_source, decision.left_key, decision.right_source, decision.right_key));
        END LOOP;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION pgmatch._withdraw_decisions(undone pgmatch._merges) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM decisions WHERE decided_by LIKE '%' || pgmatch._merge_mark(undone.id)
       AND ((left_source, left_key) = (undone.source, undone.survivor)
            OR (right_source, right_key) = (undone.source, undone.survivor));
    DELETE FROM shelved WHERE decided_by LIKE '%' || pgmatch._merge_mark(undone.id);
    INSERT INTO queue (source, key, written)
    SELECT source, key, false FROM members WHERE (key, source) = (undone.survivor, undone.source);
$$;
