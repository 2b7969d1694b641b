select 1 as found
from attribute_rows as new_rows
inner join earlier_changes as earlier using (id)
where
    earlier.confirmed > earlier.moment
    and new_rows.moment between earlier.moment and earlier.confirmed
    and new_rows.content is distinct from earlier.content
limit 1  -- noqa: AM09
