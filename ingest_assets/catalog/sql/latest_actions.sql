with

-- import
lookback as (
    select * from actions_in_lookback
),

-- final
final as (
    select * from lookback
    qualify row_number() over (
        partition by customer_id, action_type order by action_time desc, item_id desc
    ) <= $most
)

select * from final
