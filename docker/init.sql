-- Runs once, as the superuser. Everything after it is done by app, which is not one.
\getenv password PGMATCH_PASSWORD
CREATE ROLE app LOGIN PASSWORD :'password';
CREATE DATABASE app OWNER app;
\connect app
CREATE EXTENSION vector;
