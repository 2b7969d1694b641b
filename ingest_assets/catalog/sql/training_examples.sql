with

-- import
rankings as (
    select * from enriched_rows
),

-- logical
items as (
    select
        *,
        generate_subscripts(impressions, 1) as _position,
        unnest(impressions) as _item
    from rankings
),

-- final
final as (
    select
        * exclude (_position, _item),
        _position::integer as position,
        _item['item_id'] as item_id,
        _item['is_order'] as is_order,
        unnest(_details[_position])  -- noqa: AL03
    from items
)

select * from final
