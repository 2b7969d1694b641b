with

-- import
items as (
    select * from shown_items
),

actions as (
    select * from later_actions
    where list_contains($types, event_type)
),

-- final
final as (
    select
        items.ranking_id,
        items.position,
        actions.*
    from items
    inner join actions using (customer_id, item_id)
    where
        items.dt = $day
        and actions.acted_at >= items.shown_at
        and actions.acted_at < items.shown_at + to_seconds($seconds)
        and not exists (
            select 1 from items as later
            where
                $is_last and later.customer_id = items.customer_id and later.item_id = items.item_id
                and later.shown_at <= actions.acted_at
                and (later.shown_at, later.ranking_id, later.dt) > (items.shown_at, items.ranking_id, items.dt)
        )
)

select * from final
