with

-- import
items as (
    select * from session_items
),

past_limit as (
    select * from items_past_limit
),

-- final
final as (
    select
        items.ranking_id,
        items.customer_id,
        list_sort(list({ 'item_id': items.item_id, 'is_order': items.is_order })) as impressions,
        min(items.first_time) as shown_at
    from items
    anti join past_limit using (ranking_id, customer_id, item_id)
    group by items.ranking_id, items.customer_id
)

select * from final
order by customer_id, ranking_id
