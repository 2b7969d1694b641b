with

-- import
items as (
    select * from day_items
),

actions as (
    select * from their_actions
    where list_contains($types, event_type)
),

-- logical
with_the_first_action as (
    select
        items.*,
        actions.acted_at,
        least(items.shown_at + to_seconds($seconds), if($is_last, items.shown_again_at, null)) as window_end
    from items
    asof left join actions
        on
            items.customer_id = actions.customer_id and items.item_id = actions.item_id
            and items.shown_at <= actions.acted_at
),

-- final
final as (
    select
        number,
        case when shown_at <= $closed_until then coalesce(acted_at < window_end, false) end as value
    from with_the_first_action
)

select * from final
