-- Changes whenever the data in pgmatch/domain does, and with it perhaps a build's normalised values, kinds and keys.
CREATE OR REPLACE FUNCTION pgmatch._domain_version() RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN @domain:version@;
