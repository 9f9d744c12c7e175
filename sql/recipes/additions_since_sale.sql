-- The parcels that may have gained an addition since they last sold, and how sure that is.
--   class: one class of addition. By default, each.
--   all: true lists every sold parcel, with those unchanged or not observed. By default, false.
WITH last_sales AS (
    SELECT parcel_id, max(date) AS last_sale FROM sales WHERE parcel_id IS NOT NULL GROUP BY ALL
),

classes AS (
    SELECT DISTINCT class FROM parcel_additions WHERE class = coalesce(getvariable('class'), class)
),

-- A survey that saw a parcel has a row for it, with a count of 0 for none. No row means not observed.
seen AS (
    SELECT
        parcel_id,
        class,
        last_sale,
        arg_max(count, capture_date) FILTER (capture_date < last_sale) AS count_before_sale,
        arg_min(count, capture_date) FILTER (capture_date >= last_sale) AS count_after_sale,
        arg_max(count, capture_date) FILTER (capture_date >= last_sale) AS count_now,
        arg_max(area_m2, capture_date) FILTER (capture_date >= last_sale) AS area_m2,
        max(capture_date) AS last_observed
    FROM last_sales
    CROSS JOIN classes
    LEFT JOIN parcel_additions USING (parcel_id, class)
    GROUP BY ALL
)

SELECT
    CASE
        WHEN count_now IS NULL THEN 'not observed since the sale'
        WHEN count_now > count_after_sale THEN 'added after the sale'
        WHEN count_now > count_before_sale THEN 'added between the surveys around the sale'
        WHEN count_now > 0 AND count_before_sale IS NULL THEN 'present, not observed before the sale'
        ELSE 'none added'
    END AS finding,
    seen.*,
    lat,
    lon
FROM seen
LEFT JOIN parcels USING (parcel_id)
WHERE coalesce(getvariable('all')::BOOLEAN, false)
    OR finding NOT IN ('none added', 'not observed since the sale')
ORDER BY finding, parcel_id, class;
