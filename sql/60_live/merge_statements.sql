-- When one MERGE both inserts into a partitioned table and updates it, PostgreSQL (18.6 at least) hands the UPDATE
-- trigger an inserted row in place of each row that was updated after it. The updated rows then seem to be gone, and
-- only the table has their values. The INSERT trigger fires next, and asks for the table to be compared.

-- For an UPDATE trigger: a query that leaves a note for the INSERT trigger if an old key is not among the new rows.
CREATE OR REPLACE FUNCTION pgmatch._note_lost_keys_sql(source pgmatch._source) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN format(
        'SELECT set_config(''pgmatch.keys_lost_at'', statement_timestamp()::text, true)
         WHERE EXISTS (SELECT %1$s FROM old_rows t EXCEPT SELECT %1$s FROM new_rows t)',
        pgmatch._key_sql(source, pgmatch._current_columns(source), 't.'));
END $$;

CREATE OR REPLACE FUNCTION pgmatch._statement_lost_keys() RETURNS boolean
LANGUAGE sql STABLE AS $$ SELECT current_setting('pgmatch.keys_lost_at', true) = statement_timestamp()::text $$;
