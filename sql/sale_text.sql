-- The columns of some sales that are carried for display only, such as an address.
SELECT file_row_number, COLUMNS(lambda name: list_contains($names, name))
FROM read_parquet($sales, file_row_number = true, hive_partitioning = false)
WHERE file_row_number IN (SELECT unnest($rows))
    AND file_row_number BETWEEN $first AND $last
