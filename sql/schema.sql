-- The tables that users see. Each is a view of immutable Parquet files, so no reader needs a lock.
-- The names in braces become quoted paths. docs/tables.md describes the columns.
CREATE VIEW sales AS FROM read_parquet({sales}, hive_partitioning = false);

CREATE VIEW parcels AS FROM read_parquet({parcels}, hive_partitioning = false);

CREATE VIEW rejected_rows AS FROM read_parquet({rejected_rows}, hive_partitioning = false);

CREATE VIEW market_index AS FROM read_parquet({market_index}, hive_partitioning = false);

CREATE VIEW builds AS
SELECT *, build = {current_build} AS is_current
FROM read_parquet({builds}, hive_partitioning = false, union_by_name = true);

CREATE VIEW valuations AS
FROM read_parquet({valuations}, hive_partitioning = false, union_by_name = true);

CREATE VIEW comparables AS
FROM read_parquet({comparables}, hive_partitioning = false, union_by_name = true);
