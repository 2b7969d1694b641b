with

-- import
events as (
    select * from typed_rows
),

-- final
final as (
    select
        dt,
        count(*) as rows,
        min(event_time) as first,
        max(event_time) as last,
        count(*) filter (where user_id is null or product_id is null) as unusable,
        count(user_session) > 0 as has_sessions,
        sum(hash(hash(event_time, event_type, product_id, user_id, user_session)))::varchar as digest
    from events
    group by dt
)

select * from final
order by dt
