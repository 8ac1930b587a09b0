-- The user's objects that dropping pgmatch's schemas would take along.
WITH links AS (
    SELECT used.schema AS used_schema, used.type AS used_type, used.identity AS used_identity,
           dependent.type, dependent.identity, dependent.schema, d.classid, d.objid,
           -- Rules, triggers, defaults and policies have no schema of their own: their address starts with their table's.
           (pg_identify_object_as_address(d.classid, d.objid, d.objsubid)).object_names AS address
    FROM pg_depend d,
         pg_identify_object(d.refclassid, d.refobjid, 0) used,
         pg_identify_object(d.classid, d.objid, d.objsubid) dependent
    WHERE d.deptype = 'n' AND d.refobjid >= 16384
      AND coalesce(used.schema, used.identity) ~ '^pgmatch(_files|_stubs|_m\d+(_[br]\d+)?)?$'
)
SELECT DISTINCT CASE WHEN type = 'rule' THEN format('view %I.%I', address[1], address[2])
                     ELSE type || ' ' || identity END
FROM links
WHERE (type = 'extension' OR coalesce(schema, address[1]) !~ '^pgmatch(_files|_stubs|_m\d+(_[br]\d+)?)?$')
  -- Our own triggers go with their matchers.
  AND NOT (type = 'trigger' AND used_type = 'function')
ORDER BY 1
