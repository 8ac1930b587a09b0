-- Comparing rows that are not stored, as the rows of a file's next copy are.

-- `rows` is a JSON array with an array of cells for each row, a cell for each field. They are read as that source's are.
-- The result is as _work_records gives it.
CREATE OR REPLACE FUNCTION pgmatch._work_normalise_rows(matcher_id integer, source_name text, rows jsonb) RETURNS text
LANGUAGE plpgsql STABLE @as_owner@ AS $$
DECLARE
    in_use pgmatch._build := pgmatch._build_in_use(matcher_id);
    source smallint := (SELECT number FROM pgmatch._source WHERE (matcher, name) = (matcher_id, source_name));
BEGIN
    PERFORM pgmatch._admit(matcher_id, 'read');
    RETURN (
        SELECT string_agg(array_to_string(norm, E'\x1f', ''), E'\x1e' ORDER BY at)
        FROM jsonb_array_elements(rows) WITH ORDINALITY r(cells, at),
             LATERAL (SELECT ARRAY(SELECT jsonb_array_elements_text(cells)) OFFSET 0) c(raw),
             pgmatch._normalise_record(in_use, source, raw) norm);
END $$;
