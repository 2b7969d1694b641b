with

-- import
items as not materialized (
    select * from session_items
),

-- logical
long_sessions as (
    select
        ranking_id,
        customer_id
    from items
    group by ranking_id, customer_id
    having count(*) > $most
),

-- final
final as (
    select items.*
    from items
    semi join long_sessions using (ranking_id, customer_id)
    qualify row_number() over (
        partition by items.ranking_id, items.customer_id
        order by items.is_order desc, items.first_time asc, items.item_id asc
    ) > $most
)

select * from final
