-- Which of the sales that FAISS proposed may be comparables, and how each differs from its subject.
-- The last line of the column list takes one expression from differences.sql for each attribute.
SELECT
    pair,
    2 * $earth_radius_m * asin(least(1, sqrt(
        (subject_x - sale_x) * (subject_x - sale_x)
        + (subject_y - sale_y) * (subject_y - sale_y)
        + (subject_z - sale_z) * (subject_z - sale_z)
    ) / (2 * $earth_radius_m))) AS distance_m,
    abs(subject_day - sale_day) AS days_apart,
    {differences}
FROM proposed
-- There is no radius for the sales that an appraiser has pinned, and then no rule applies.
WHERE $radius_m::DOUBLE IS NULL OR (
    distance_m <= $radius_m
    AND sale_day < subject_before_day
    -- Only the parcel's latest sale before that day, so that a parcel appears once.
    AND subject_before_day <= sale_next_day
    AND sale_parcel_key <> subject_parcel_key
)
