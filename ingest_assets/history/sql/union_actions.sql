with

-- import
extracts as (
    select * from day_extracts
),

-- final
final as (
    select
        customer_id,
        action_time,
        action_type,
        item_id
    from extracts
)

select * from final
order by customer_id asc, action_time desc, action_type desc, item_id desc
