"""Reading and writing users' files: CSV and its relatives, JSON, workbooks and Parquet, plain or compressed."""
