-- The rules that turn a column's type, the hint in its name and the profile of its values into a kind.
-- A share is NULL when the column has no values, so `IS NOT FALSE` reads "the values, if any, agree".

-- Whether a column that holds names holds those of people, of organisations or of things.
CREATE OR REPLACE FUNCTION pgmatch._infer_name_kind(hint text, p pgmatch._infer_shapes, neighbours text[])
RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN p.organisation >= 0.2 AND p.organisation > p.given THEN ARRAY['organisation', 'values look like organisations']
    WHEN hint = 'name' AND (p.words < 1.5) IS NOT FALSE AND 'given_name' = ANY (neighbours)
        AND 'family_name' <> ALL (neighbours) THEN ARRAY['family_name', 'a name beside a given name']
    WHEN hint = 'name' AND (p.words < 1.7) IS NOT FALSE AND 'family_name' = ANY (neighbours)
        AND 'given_name' <> ALL (neighbours) THEN ARRAY['given_name', 'a name beside a family name']
    WHEN p.words < 1.3 AND p.given >= 0.25 AND p.given > p.family
        THEN ARRAY['given_name', 'values look like given names']
    WHEN p.words < 1.3 AND p.family >= 0.12 THEN ARRAY['family_name', 'values look like family names']
    WHEN p.name_like >= 0.6 AND greatest(p.given, p.family) >= 0.25 THEN ARRAY['full_name', 'values look like people']
    WHEN p.inverted >= 0.6 THEN ARRAY['full_name', 'values are written "FAMILY, Given"']
    WHEN hint IS NULL OR p.words > 6 THEN NULL
    WHEN hint IN ('person', 'full_name') THEN ARRAY['full_name', 'column name']
    WHEN neighbours && '{birth,gender}' OR neighbours @> '{given_name,family_name}'
        THEN ARRAY['full_name', 'a name beside personal details']
    WHEN neighbours @> '{organisation,email}' AND (p.name_like >= 0.85) IS NOT FALSE
        THEN ARRAY['full_name', 'a name beside an employer']
    WHEN neighbours && '{price,product_id,product}' THEN ARRAY['short_text', 'a name beside product details']
    WHEN neighbours && '{organisation_id,industry,organisation_table}'
        THEN ARRAY['organisation', 'a name beside company details']
    WHEN neighbours && '{email,phone,address,postcode,website,person}' THEN CASE
        WHEN (p.name_like >= 0.85 AND p.organisation < 0.05) IS NOT FALSE
            THEN ARRAY['full_name', 'a name beside contact details']
        ELSE ARRAY['organisation', 'a name beside contact details, unlike a person''s']
    END
    ELSE ARRAY['short_text', 'a name of no clear kind']
END;

-- The best kind, and the reason for it. `type` is one of the words that _infer_type gives.
CREATE OR REPLACE FUNCTION pgmatch._infer_kind(type text, hint text, p pgmatch._infer_shapes, neighbours text[])
RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    is_text constant boolean := type = 'text' AND (p.number < 0.8) IS NOT FALSE;
    repeats constant boolean := p.filled >= 20 AND p.different <= least(30, p.filled / 4);
    patterned constant text := (
        SELECT kind FROM jsonb_each_text(p.patterns) AS shares (kind, share)
        WHERE share::float8 >= 0.6 ORDER BY share::float8 DESC, kind LIMIT 1);
BEGIN
    RETURN coalesce(
        CASE
            WHEN type IN ('boolean', 'date', 'list', 'category', 'identifier') THEN ARRAY[type, 'column type']
            WHEN p.arrays >= 0.8 THEN ARRAY['list', 'values are arrays']
            WHEN patterned IS NOT NULL THEN ARRAY[patterned, 'values look like ' || (@domain:plurals@ ->> patterned)]
            WHEN p.url >= 0.6 AND p.host >= 0.6 THEN ARRAY['website', 'values look like web addresses']
            WHEN p.boolean >= 0.98 AND (
                coalesce(hint, 'category') = 'category' AND p.different > 1
                OR p.digits = 0 AND p.filled >= 20 AND hint <> 'gender'
            ) THEN ARRAY['boolean', 'values are yes or no']

            WHEN hint IN ('phone', 'postcode') AND (p.digits >= 0.5) IS NOT FALSE
                OR hint = 'email' AND is_text AND ((p.patterns ->> 'email')::float8 >= 0.2) IS NOT FALSE
                THEN ARRAY[hint, 'column name']
            WHEN hint IN ('latitude', 'longitude') AND (p.digits >= 0.8 AND (p.whole < 1 OR p.highest = 0)) IS NOT FALSE
                THEN ARRAY[hint, 'column name']
            WHEN hint IN ('date', 'birth') AND (p.date >= 0.3) IS NOT FALSE
                OR hint IN ('date', 'birth') AND p.date + p.year >= 0.6 AND (hint = 'birth' OR p.whole < 1)
                OR hint IN ('date', 'birth') AND p.date + p.serial_day >= 0.8
                THEN ARRAY['date', 'column name']
            WHEN hint = 'website' AND (p.host >= 0.5) IS NOT FALSE
                OR hint = 'country' AND (p.country >= 0.5) IS NOT FALSE
                OR hint = 'region' AND (p.words <= 3 AND p.digits < 0.5) IS NOT FALSE THEN ARRAY[hint, 'column name']
            WHEN hint IS NULL AND p.country >= 0.9 AND p.length > 3.5 AND p.different < p.filled
                THEN ARRAY['country', 'values look like countries']
            WHEN hint = 'house' THEN ARRAY['address', 'column name']
            WHEN hint IN ('identifier', 'organisation_id', 'product_id', 'key')
                    -- A VAT amount is no VAT number.
                    AND (hint <> 'organisation_id' OR p.marked * 2 <= p.filled)
                    AND (p.words <= 1.7 OR p.digits >= 0.5 AND p.words <= 6) IS NOT FALSE
                OR hint = 'code'
                    AND (p.code >= 0.5 AND p.length >= 4 AND (p.number < 0.8 OR p.whole >= 0.8)) IS NOT FALSE
            THEN CASE
                WHEN repeats THEN ARRAY['category', 'a code with few different values']
                ELSE ARRAY['identifier', 'column name']
            END

            WHEN p.date >= 0.8 AND (hint = 'address' AND p.address > 0) IS NOT TRUE
                THEN ARRAY['date', 'values look like dates']
            WHEN hint IN ('number', 'price') AND (p.number >= 0.5) IS NOT FALSE THEN ARRAY['number', 'column name']
            WHEN type = 'text' AND p.phone >= 0.6 THEN ARRAY['phone', 'values look like phone numbers']
            WHEN type = 'text' AND p.postcode >= 0.9 AND (p.whole < 1 OR neighbours && '{address}')
                THEN ARRAY['postcode', 'values look like postcodes']
            WHEN hint IN ('category', 'gender', 'industry', 'country', 'region') AND (p.words <= 2) IS NOT FALSE
                THEN ARRAY['category', 'column name']
            WHEN p.serial >= 0.5 THEN ARRAY['identifier', 'values are long or zero-padded numbers']
            WHEN type = 'number' THEN ARRAY['number', 'column type']
            WHEN NOT is_text AND p.number >= 0.8 THEN ARRAY['number', 'values look like numbers']

            WHEN hint = ANY (@kinds:heading_decides@) THEN ARRAY[hint, 'column name']
            WHEN p.separated >= 0.3 AND p.separator <> ',' AND hint IS DISTINCT FROM 'long_text'
                OR p.separated >= 0.5 AND hint = 'category' THEN ARRAY['list', 'values are separated items']
            WHEN hint = 'list' AND (p.separated >= 0.1) IS NOT FALSE THEN ARRAY['list', 'column name']
            WHEN p.words > 20 OR hint = 'long_text' AND (p.words > 8) IS NOT FALSE
                THEN ARRAY['long_text', 'long values']
            WHEN hint = 'title' AND p.organisation >= 0.4 THEN ARRAY['organisation', 'values look like organisations']
            WHEN hint = 'title' AND p.words < 1.2 AND p.length < 5 AND p.given >= 0.5
                THEN ARRAY['category', 'values are titles such as Mr']
            WHEN hint IN ('short_text', 'product', 'title', 'website', 'long_text')
                THEN ARRAY['short_text', 'column name']
            WHEN p.address >= 0.5 THEN ARRAY['address', 'values look like addresses']
            -- Shop exports call an order's number its name.
            WHEN hint IN ('name', 'person') AND p.code >= 0.9 AND neighbours && '{email,phone,address}'
                THEN ARRAY['identifier', 'values look like codes']
            WHEN hint IN ('name', 'person', 'full_name') THEN pgmatch._infer_name_kind(hint, p, neighbours)
            WHEN repeats AND p.words <= 2 THEN ARRAY['category', 'few different values']
            WHEN p.code >= 0.8 AND p.length >= 5 AND NOT repeats THEN ARRAY['identifier', 'values look like codes']
            WHEN NOT repeats THEN pgmatch._infer_name_kind(NULL, p, neighbours)
        END,
        ARRAY['short_text', CASE WHEN p.filled = 0 THEN 'no values yet' ELSE 'other text' END]
    );
END
$$;

-- Why a column is no evidence of which entity a record describes; NULL when it may be.
CREATE OR REPLACE FUNCTION pgmatch._infer_exclusion(
    type text, hint text, p pgmatch._infer_shapes, is_generated boolean, table_rows float8
) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN type = 'unusable' THEN 'its type cannot be compared'
    WHEN p.objects >= 0.5 OR type = 'json' AND p.filled = 0 THEN 'holds JSON documents'
    WHEN hint = 'secret' OR p.secret >= 0.5 THEN 'holds secrets'
    WHEN hint = 'audit' OR hint = 'version' AND (type = 'number' OR p.whole = 1 AND p.highest < 1000)
        THEN 'audit column'
    WHEN hint = 'origin' AND (p.filled < 20 OR p.different <= p.filled / 2)
        OR p.file >= 0.9 AND p.different <= p.filled / 2 THEN 'says where the row came from'
    WHEN is_generated OR p.different = p.filled AND (
        hint = 'key' AND (p.words <= 1 OR p.code >= 0.9) IS NOT FALSE
        OR p.filled >= 20 AND p.uuid = 1
        -- A counter. A narrower range than this must hold repeats, which are evidence.
        OR p.filled >= 20 AND p.whole = 1 AND p.highest - p.lowest BETWEEN 0.85 * table_rows AND 1.5 * table_rows
            AND coalesce(hint, 'code') IN ('identifier', 'code')
    ) THEN 'a surrogate key'
END;

-- How to read the values of a column of this kind, and a remark when the values leave that open.
CREATE OR REPLACE FUNCTION pgmatch._infer_style(kind text, type text, p pgmatch._infer_shapes) RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN kind = 'date' AND p.day_first > p.month_first THEN ARRAY['dmy']
    WHEN kind = 'date' AND p.month_first > p.day_first THEN ARRAY['mdy']
    WHEN kind = 'date' AND p.year_last > 0 THEN CASE
        WHEN p.dotted * 2 > p.year_last THEN ARRAY['dmy', 'day and month could be either way round: read day first']
        ELSE ARRAY['mdy', 'day and month could be either way round: read month first']
    END
    WHEN kind = 'number' AND p.comma > p.point THEN ARRAY[concat_ws('_', 'comma', p.unit)]
    WHEN kind = 'number' AND type = 'text' AND p.comma = p.point AND p.marked > 0
        THEN ARRAY[p.unit, 'the decimal mark is unclear: read as a point']
    WHEN kind = 'number' THEN ARRAY[p.unit]
    WHEN kind = 'list' AND type = 'text' AND p.arrays < 0.8 AND p.separated > 0 THEN ARRAY[p.separator]
END;
