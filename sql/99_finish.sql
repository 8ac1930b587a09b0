-- Runs last in every install and upgrade: closes new functions, and brings views and grants up to this version.

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA pgmatch FROM PUBLIC;

SELECT pgmatch._create_views(id) FROM pgmatch._matcher;

SELECT pgmatch._grant_functions(pg_get_userbyid(a.grantee), array_remove(array_agg(pgmatch._closed_to(p.proname)), NULL))
FROM pg_proc p, aclexplode(p.proacl) a
WHERE p.pronamespace = 'pgmatch'::regnamespace AND a.grantee <> p.proowner
GROUP BY a.grantee;
