with

-- import
events as (
    select * from day_events
),

-- logical
per_customer as (
    select count(*) as actions
    from events
    where list_contains($event_types, event_type) and user_id is not null and product_id is not null
    group by user_id
),

-- final
final as (
    select
        coalesce(sum(least(actions, $most)), 0) as within_cap,
        coalesce(sum(greatest(actions - $most, 0)), 0) as over_cap
    from per_customer
)

select * from final
