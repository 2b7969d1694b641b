with

-- import
events as (
    select * from day_events
),

-- logical
session_items as (
    select
        user_session as ranking_id,
        user_id as customer_id,
        product_id as item_id,
        bool_or(list_contains($orders, event_type)) as is_order
    from events
    where
        list_contains($actions, event_type)
        and user_session is not null and user_id is not null and product_id is not null
    group by user_session, user_id, product_id
),

-- final
final as (
    select
        ranking_id,
        customer_id,
        list_sort(list({ 'item_id': item_id, 'is_order': is_order })) as impressions
    from session_items
    group by ranking_id, customer_id
)

select * from final
order by customer_id, ranking_id
