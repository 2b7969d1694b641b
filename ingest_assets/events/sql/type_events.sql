with

-- import
cells as (
    select * from read_cells
),

-- logical
time_over_date as (
    select
        *,
        coalesce(timed_instant, stated_instant) as event_time,
        case when timed_day is null then stated_is_date else timed_is_date end as is_date,
        case when _fault is null then coalesce(timed_day, stated_day) end as dt
    from cells
),

-- final
final as (
    select
        event_time,
        event_type,
        product_id,
        category_id,
        category_code,
        brand,
        price,
        user_id,
        user_session,
        dataset_name as dataset,
        source as _source,
        _line,
        is_date as _is_date,
        unique_key as _key,
        _rejects,
        unnest(more_columns),  -- noqa: AL03
        dt
    from time_over_date
)

select * from final
