with

-- import
items as (
    select * from shown_items
    where dt = $day
),

written as (
    select * from written_labels
),

positives as (
    select distinct
        customer_id,
        ranking_id,
        position,
        true as is_positive
    from credited
),

-- final
final as (
    select count(*) as differing
    from items
    left join positives using (customer_id, ranking_id, position)
    full join written using (customer_id, ranking_id, position)
    where
        items.item_id is distinct from written.item_id
        or written.value is distinct from if(items.shown_at <= $closed_until, positives.is_positive is not null, null)
)

select * from final
