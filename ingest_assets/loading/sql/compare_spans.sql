with versions as not materialized (
    select
        *,
        true as is_old
    from old_times
    union all
    select
        *,
        false as is_old
    from new_times
),

-- Where either version has only dates, both are compared by day.
resolution as (
    select bool_or(has_only_dates) as is_by_day
    from (
        select bool_and(is_date) as has_only_dates from versions
        group by is_old
    ) as by_version
),

times as not materialized (
    select
        versions.is_old,
        if(resolution.is_by_day, versions.dt, versions.time) as time
    from versions cross join resolution
),

spans as (
    select
        min(time) filter (where is_old) as old_first,
        max(time) filter (where is_old) as old_last,
        min(time) filter (where not is_old) as new_first,
        max(time) filter (where not is_old) as new_last
    from times
)

select
    spans.*,
    count(*) filter (where times.is_old) as old_rows,
    count(*) filter (where not times.is_old) as new_rows,
    count(*) filter (where times.is_old and times.time not between spans.new_first and spans.new_last) as old_outside,
    count(*) filter (where not times.is_old and times.time <= spans.old_last) as new_within,
    count(*) filter (where not times.is_old and times.time > spans.old_last) as new_after
from spans left join times on true
group by all
