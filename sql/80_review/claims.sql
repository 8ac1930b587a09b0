-- Sharing out questions, so that two open review pages do not ask the same one.

-- Gives a page the first `count` of these questions that no other page has in hand, in place of those that it had.
-- If there are none, it takes over one that another page has not shown yet. A claim lapses unless it is renewed.
CREATE OR REPLACE FUNCTION pgmatch._claim(name text, claimant uuid, questions uuid[], count integer) RETURNS uuid[]
LANGUAGE plpgsql @as_owner@ AS $$
DECLARE
    given uuid[];
BEGIN
    PERFORM pgmatch._lock_decisions((pgmatch._open(name, 'review')).id);
    DELETE FROM claims WHERE page = claimant OR renewed_at < now() - interval '2 minutes';
    given := ARRAY(SELECT question FROM unnest(questions) WITH ORDINALITY q(question, place)
                   WHERE question NOT IN (SELECT question FROM claims) ORDER BY place LIMIT count);
    IF given = '{}' THEN
        given := ARRAY(SELECT question FROM unnest(questions) WITH ORDINALITY q(question, place)
                       JOIN claims USING (question) WHERE NOT on_show ORDER BY place DESC LIMIT 1);
        DELETE FROM claims WHERE question = ANY (given);
    END IF;
    INSERT INTO claims (question, page, on_show)
    SELECT question, claimant, question = given[1] FROM unnest(given) question;
    RETURN given;
END $$;
