"""From scored pairs to entities: linkage, DBSCAN, and the constraints on both. No database."""
