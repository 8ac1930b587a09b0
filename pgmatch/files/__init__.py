"""Reading and writing users' files: CSV, TSV, gzip, xlsx and Parquet."""
