"""What pgmatch knows about data: kinds of field, languages and entity types.

The knowledge is in TOML files, and the Python beside them only reads and checks it. SQL gets its share at install,
through `pgmatch.database.lookups`.
"""
