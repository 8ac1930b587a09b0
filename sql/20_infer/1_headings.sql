-- What a column's heading suggests. Nothing after inference reads a heading. The terms are in pgmatch/domain.

-- The words of a heading, alone and joined with the one or two before them. `last` is the place of a term's last word.
CREATE OR REPLACE FUNCTION pgmatch._infer_terms(heading text) RETURNS TABLE (term text, span integer, last integer)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE ROWS 5 AS $$
DECLARE
    words text[] := string_to_array(pgmatch._normalise_words(
        translate(regexp_replace(heading COLLATE "C", '([a-z])([A-Z])', E'\\1 \\2', 'g'), '0123456789', '          ')
    ), ' ');
BEGIN
    RETURN QUERY
    SELECT array_to_string(words[start:stop], ''), stop - start, stop
    FROM generate_subscripts(words, 1) AS start, generate_series(start, least(start + 2, cardinality(words))) AS stop
    UNION ALL
    SELECT '=' || array_to_string(words, ''), NULL, 0;
END
$$;

-- A hint is a kind, a reason to leave the column out, or a clue that the values settle.
CREATE OR REPLACE FUNCTION pgmatch._infer_hint(heading text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN (
        SELECT rank_and_hint ->> 1
        FROM pgmatch._infer_terms(heading), jsonb_extract_path(@domain:heading_hints@, term) AS rank_and_hint
        WHERE rank_and_hint IS NOT NULL
        -- Among equals, the longer term and then the later one: the last word of a heading says what it holds.
        ORDER BY rank_and_hint -> 0, coalesce(span, 0) DESC, last DESC
        LIMIT 1
    );
END
$$;

-- {field: [role]}: of the roles that each field's kind allows, those that its heading suggests.
CREATE OR REPLACE FUNCTION pgmatch._infer_roles(fields text[], kinds text[]) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(jsonb_object_agg(heading, ARRAY(
        SELECT role FROM jsonb_array_elements_text(@domain:roles_of_kinds@ -> kind) AS role
        WHERE EXISTS (
            SELECT FROM pgmatch._infer_terms(heading),
                jsonb_array_elements_text(@domain:role_patterns@ -> role) AS pattern
            -- Joined words must match in full, or `first_owner` would hold a town.
            WHERE term LIKE pattern AND span = 0 OR term = pattern)
            OR role IN ('birth', 'gender') AND pgmatch._infer_hint(heading) = role
    )), '{}')
    FROM unnest(fields, kinds) AS field (heading, kind)
$$;
