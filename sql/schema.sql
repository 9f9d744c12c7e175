-- The tables that users see. Each is a view of immutable Parquet files, so no reader needs a lock.
-- The names in braces become quoted paths, and a view with no files yet is left out.
-- docs/tables.md describes the columns.
CREATE VIEW sales AS FROM read_parquet({sales}, hive_partitioning = false);

CREATE VIEW suspect_sales AS
SELECT sale_id, parcel_id, lat, lon, date, price, model_value, suspect AS reason, source_row
FROM read_parquet({sales}, hive_partitioning = false)
WHERE suspect IS NOT NULL;

CREATE VIEW parcels AS FROM read_parquet({parcels}, hive_partitioning = false);

CREATE VIEW rejected_rows AS FROM read_parquet({rejected_rows}, hive_partitioning = false);

CREATE VIEW market_index AS FROM read_parquet({market_index}, hive_partitioning = false);

CREATE VIEW parcel_additions AS FROM read_parquet({parcel_additions}, hive_partitioning = false);

CREATE VIEW builds AS
SELECT *, build = {current_build} AS is_current
FROM read_parquet({builds}, hive_partitioning = false, union_by_name = true);

CREATE VIEW valuations AS
FROM read_parquet({valuations}, hive_partitioning = false, union_by_name = true);

CREATE VIEW comparables AS
FROM read_parquet({comparables}, hive_partitioning = false, union_by_name = true);

CREATE VIEW evaluations AS
FROM read_parquet({evaluations}, hive_partitioning = false, union_by_name = true);

CREATE VIEW evaluation_values AS
FROM read_parquet({evaluation_values}, hive_partitioning = false, union_by_name = true);

CREATE VIEW evaluation_curves AS
FROM read_parquet({evaluation_curves}, hive_partitioning = false, union_by_name = true);

CREATE VIEW additions AS
FROM read_parquet({additions}, hive_partitioning = false, union_by_name = true);
