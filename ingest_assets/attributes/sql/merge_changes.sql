with

-- import
new_rows as (
    select * from attribute_rows
    where id between $first_id and $last_id
),

earlier as (
    select * from earlier_changes
    where id between $first_id and $last_id
),

sources as (
    select * from attribute_sources
),

-- logical
statements as (
    select * from new_rows
    union all by name
    select * exclude (confirmed) from earlier
    union all by name
    select * exclude (confirmed) replace (confirmed as moment) from earlier
    where confirmed > moment
),

winners as (
    select statements.*
    from statements
    inner join sources using (_source)
    qualify row_number() over (
        partition by statements.id, statements.moment
        order by sources.place desc, statements._line desc, statements._row desc
    ) = 1
),

changes as (
    select
        *,
        lag(moment) over of_id as moment_before,
        max(moment) over (partition by id) as last_moment
    from winners
    window of_id as (partition by id order by moment)
    qualify moment_before is null or content is distinct from lag(content) over of_id
),

-- final
final as (
    select
        id,
        moment,
        coalesce(lead(moment_before) over (partition by id order by moment), last_moment) as confirmed,
        _source,
        _line,
        _row,
        unnest(content)  -- noqa: AL03
    from changes
)

select * from final
order by id asc, moment desc
