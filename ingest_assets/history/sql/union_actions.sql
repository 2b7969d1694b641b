with

-- import
extracts as (
    select * from day_extracts
),

-- final
final as (
    select * from extracts
)

select * from final
order by customer_id asc, action_time desc, action_type desc, item_id desc, $ties
