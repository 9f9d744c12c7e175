-- The IAAO ratio study of stored values against the prices that were passed through with them.
--   price: the subjects' column of prices, in plain digits. By default, price.
--   by: a passed-through column, or one of parcels, to study each of its groups. By default, none.
--   run: a run of comps value. By default, the latest.
WITH attributes AS (
    SELECT parcel_id, to_json(parcels)::MAP(VARCHAR, VARCHAR) AS of_parcel
    FROM (SELECT * EXCLUDE (embedding) FROM parcels) AS parcels
    WHERE getvariable('by') IS NOT NULL
),

sold AS (
    SELECT
        value,
        -- As a map, since a JSON path would misread a header with a dot or a slash in it.
        other_columns::JSON::MAP(VARCHAR, VARCHAR) AS cells,
        coalesce(getvariable('price'), 'price') AS header,
        if(
            map_contains(cells, header),
            TRY_CAST(cells[header] AS DOUBLE),
            error(format('The run has no column {}. Set price to one of {}.', header,
                coalesce(map_keys(cells), [])))
        ) AS price,
        getvariable('by')::VARCHAR AS grouped,
        if(grouped IS NULL, 'all', coalesce(cells[grouped], of_parcel[grouped])) AS label
    FROM valuations
    LEFT JOIN attributes USING (parcel_id)
    WHERE run = coalesce(
        getvariable('run'), (SELECT max(run) FROM valuations WHERE NOT starts_with(run, 'roll-'))
    )
),

ratios AS (
    SELECT
        label,
        if(price > 0 AND isfinite(price), value / price, NULL) AS ratio,
        if(ratio IS NULL, NULL, value) AS studied_value,
        if(ratio IS NULL, NULL, price) AS studied_price,
        median(ratio) OVER (PARTITION BY label) AS middle
    FROM sold
)

SELECT
    label,
    count(ratio) AS sales,
    count(*) - count(ratio) AS without_value_or_price,
    round(median(ratio), 4) AS median_ratio,
    round(100 * avg(abs(ratio / middle - 1)), 2) AS cod,
    round(avg(ratio) * sum(studied_price) / sum(studied_value), 4) AS prd,
    round(regr_slope(ratio / middle - 1, log2((studied_value / middle + studied_price) / 2)), 4) AS prb
FROM ratios
GROUP BY label
ORDER BY label;
