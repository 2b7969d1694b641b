with

-- import
actions as not materialized (
    select * from day_actions
),

busy_customers as not materialized (
    select * from over_cap
),

-- logical
latest_of_the_busy as (
    select actions.*
    from actions
    semi join busy_customers using (customer_id, action_type)
    qualify row_number() over (
        partition by actions.customer_id, actions.action_type
        order by actions.action_time desc, actions.item_id desc
    ) <= $most
),

-- final
final as (
    select actions.*
    from actions
    anti join busy_customers using (customer_id, action_type)
    union all
    select * from latest_of_the_busy
)

select * from final
