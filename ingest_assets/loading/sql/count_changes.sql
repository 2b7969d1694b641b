with changes as (
    select
        content,
        -1 as change
    from old_contents
    union all
    select
        content,
        1 as change
    from new_contents
),

by_content as (
    select sum(change) as change
    from changes
    group by content
)

select
    coalesce(sum(greatest(-change, 0)), 0) as rows_left,
    coalesce(sum(greatest(change, 0)), 0) as rows_come
from by_content
