with

-- import
events as (
    select * from history_events
),

-- logical
actions as (
    select
        event_time as action_time,
        list_extract($action_types, list_position($event_types, event_type)) as action_type,
        product_id as item_id,
        _source,
        _line
    from events
    where user_id = $customer and product_id is not null and list_contains($event_types, event_type)
),

-- final
final as (
    select * from actions
    order by action_time desc, action_type desc, item_id desc, list_position($sources, _source) asc, _line asc
    limit $most
)

select * from final
