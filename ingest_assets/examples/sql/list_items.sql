with

-- import
items as (
    select * from shown_items
),

-- logical
own_items as (
    select * from items
    where dt = $day
),

showings as (
    select distinct
        items.dt,
        items.ranking_id,
        items.customer_id,
        items.item_id,
        items.shown_at
    from items
    semi join own_items using (customer_id, item_id)
),

with_the_next as (
    select
        *,
        lead(shown_at) over (partition by customer_id, item_id order by shown_at, ranking_id, dt) as shown_again_at
    from showings
),

-- final
final as (
    select
        own_items.*,
        with_the_next.shown_again_at,
        row_number() over (order by own_items.customer_id, own_items.ranking_id, own_items.position) as number
    from own_items
    inner join with_the_next using (dt, ranking_id, customer_id, item_id)
)

select * from final
