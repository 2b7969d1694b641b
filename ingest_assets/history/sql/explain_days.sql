with

-- import
actions as (
    select * from window_actions
),

-- logical
latest as (
    select dt
    from actions
    where customer_id = $customer
    order by dt desc
    limit $most
),

-- final
final as (
    select distinct dt from latest
)

select * from final
order by dt
