with

-- import
events as not materialized (
    select * from nearby_events
),

-- logical
actions as not materialized (
    select
        user_session,
        user_id as customer_id,
        product_id as item_id,
        event_time,
        list_contains($orders, event_type) as is_order,
        (event_time >= $start)::integer + (event_time >= $end)::integer - 1 as day_number,
        (event_time >= $start and event_time < $start_limit) or event_time >= $end as is_early,
        (event_time < $start_limit or event_time >= $end - to_minutes($joining_gap))
        and not _is_date as is_near_midnight
    from events
    where
        list_contains($actions, event_type) and user_id is not null and product_id is not null
        and event_time >= $start - to_minutes($joining_gap) and event_time < $end_limit
),

near_midnight as (
    select
        *,
        coalesce(
            event_time - lag(event_time) over (partition by customer_id, user_session order by event_time)
            > to_minutes($joining_gap),
            true
        ) as follows_a_gap
    from actions
    where is_near_midnight
),

of_the_day as (
    select * exclude (follows_a_gap) from near_midnight
    qualify day_number = (
        is_early and not bool_or(follows_a_gap) over (
            partition by customer_id, user_session, day_number order by event_time
        )
    )::integer
),

-- final
final as (
    select * from of_the_day
    union all
    select * from actions
    where not is_near_midnight and day_number = 0
)

select * from final
