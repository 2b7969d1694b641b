with

-- import
events as not materialized (
    select * from day_events
),

-- logical
actions as not materialized (
    select
        user_id as customer_id,
        event_time as action_time,
        $action_type::tinyint as action_type,
        product_id as item_id
    from events
    where list_contains($event_types, event_type) and user_id is not null and product_id is not null
),

customers_over_cap as materialized (
    select customer_id
    from actions
    group by customer_id
    having count(*) > $most
),

latest_of_those as (
    select actions.*
    from actions
    semi join customers_over_cap using (customer_id)
    qualify row_number() over (
        partition by actions.customer_id order by actions.action_time desc, actions.item_id desc
    ) <= $most
),

-- final
final as (
    select actions.*
    from actions
    anti join customers_over_cap using (customer_id)
    union all
    select * from latest_of_those
)

select * from final
