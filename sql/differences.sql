-- The difference features of a pair, one line for each kind of attribute. Numbers arrive
-- standardised and categories as codes. A gap on either side gives NULL.
abs(subject.number - sale.number)
(subject.category <> sale.category)::FLOAT
