-- The difference features of a pair, one line for each kind of attribute. Numbers arrive
-- standardised and categories as codes. A gap on either side gives NULL.
abs(subject_number - sale_number)
(subject_category <> sale_category)::FLOAT
