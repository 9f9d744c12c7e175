-- The loans above the top of their subject's range, and then those that could not be checked.
--   loan: the subjects' column of amounts. By default, loan_amount.
--   run: a run of comps value. By default, the latest.
WITH loans AS (
    SELECT
        *,
        -- As a map, since a JSON path would misread a header with a dot or a slash in it.
        other_columns::JSON::MAP(VARCHAR, VARCHAR) AS cells,
        trim(cells[coalesce(getvariable('loan'), 'loan_amount')], ' $€£฿') AS written,
        CASE
            WHEN regexp_full_match(written, '\d{1,3}(,\d{3})+(\.\d+)?') THEN replace(written, ',', '')
            -- 250.000 may mean either of two amounts, so it is listed as not read.
            WHEN NOT regexp_full_match(written, '\d{1,3}\.\d{3}') THEN written
        END AS digits,
        TRY_CAST(digits AS DOUBLE) AS loan
    FROM valuations
    WHERE run = coalesce(
        getvariable('run'), (SELECT max(run) FROM valuations WHERE NOT starts_with(run, 'roll-'))
    )
)

SELECT
    CASE
        WHEN loan IS NULL THEN 'amount not read'
        WHEN value IS NULL THEN 'not valued: ' || status
        WHEN loan > high THEN 'above the range'
    END AS finding,
    subject,
    parcel_id,
    lat,
    lon,
    loan,
    value,
    high,
    round(loan - high, 2) AS excess,
    round(100 * loan / value, 1) AS loan_to_value_percent,
    other_columns
FROM loans
WHERE finding IS NOT NULL
ORDER BY excess DESC NULLS LAST, subject;
