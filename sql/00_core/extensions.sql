-- Every use of an extension goes through here. A RETURN body is bound to what it calls when it is made, and not by name
-- when it runs, so these go on working after an extension is moved to another schema. The planner inlines them.

CREATE OR REPLACE FUNCTION pgmatch._unaccent(value text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE RETURN @extschema:unaccent@.unaccent(value);

CREATE OR REPLACE FUNCTION pgmatch._trigrams(value text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN @extschema:pg_trgm@.show_trgm(value);

CREATE OR REPLACE FUNCTION pgmatch._trigram_similarity(a text, b text) RETURNS real
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN @extschema:pg_trgm@.similarity(a, b);

CREATE OR REPLACE FUNCTION pgmatch._soundex(value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN @extschema:fuzzystrmatch@.soundex(value);

-- The Levenshtein distance, or some larger number than `most` if it is above that.
CREATE OR REPLACE FUNCTION pgmatch._edits(a text, b text, most integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN @extschema:fuzzystrmatch@.levenshtein_less_equal(a, b, most);

CREATE OR REPLACE FUNCTION pgmatch._as_sparsevec(value text) RETURNS @extschema:vector@.sparsevec
LANGUAGE sql STABLE PARALLEL SAFE RETURN value::@extschema:vector@.sparsevec;

CREATE OR REPLACE FUNCTION pgmatch._as_halfvec(numbers real[]) RETURNS @extschema:vector@.halfvec
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN numbers::@extschema:vector@.halfvec;

CREATE OR REPLACE FUNCTION pgmatch._dimensions(vector @extschema:vector@.halfvec) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN @extschema:vector@.vector_dims(vector);

CREATE OR REPLACE FUNCTION pgmatch._halfvec_bytes(vector @extschema:vector@.halfvec) RETURNS bytea
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN @extschema:vector@.halfvec_send(vector);

CREATE OR REPLACE FUNCTION pgmatch._cosine_distance(a @extschema:vector@.halfvec, b @extschema:vector@.halfvec)
RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN a OPERATOR(@extschema:vector@.<=>) b;

CREATE OR REPLACE FUNCTION pgmatch._cosine_distance(a @extschema:vector@.sparsevec, b @extschema:vector@.sparsevec)
RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN a OPERATOR(@extschema:vector@.<=>) b;

-- For statements that are put together when they run.
CREATE OR REPLACE FUNCTION pgmatch._vector_schema() RETURNS regnamespace
LANGUAGE sql STABLE RETURN (SELECT extnamespace FROM pg_extension WHERE extname = 'vector');
