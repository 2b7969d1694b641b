with

-- import
rankings as (
    select * from enriched_rows
),

-- logical
items as (
    select
        *,
        generate_subscripts(impressions, 1) as item_position,
        unnest(impressions) as item
    from rankings
),

-- final
final as (
    select
        dt,
        ranking_id,
        customer_id,
        item_position::integer as position,
        item['item_id'] as item_id,
        item['is_order'] as is_order,
        actions,
        action_types
    from items
)

select * from final
