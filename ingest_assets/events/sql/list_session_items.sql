with

-- import
actions as not materialized (
    select * from session_actions
),

-- logical
after_a_gap as (
    select
        *,
        coalesce(
            event_time - lag(event_time) over (partition by customer_id order by event_time) > to_minutes($gap), true
        ) as starts_session
    from actions
    where user_session is null and $gap is not null
),

in_sessions as (
    select
        user_session as ranking_id,
        customer_id,
        item_id,
        event_time,
        is_order
    from actions
    where user_session is not null
    union all
    select
        strftime(
            max(case when starts_session then event_time end) over (partition by customer_id order by event_time),
            '%Y-%m-%dT%H:%M:%S'
        ) as ranking_id,
        customer_id,
        item_id,
        event_time,
        is_order
    from after_a_gap
),

-- final
final as (
    select
        ranking_id,
        customer_id,
        item_id,
        min(event_time) as first_time,
        bool_or(is_order) as is_order
    from in_sessions
    group by ranking_id, customer_id, item_id
)

select * from final
