with

-- import
events as (
    select * from history_events
),

-- logical
actions as (
    select
        *,
        list_extract($action_types, list_position($event_types, event_type)) as _action_type
    from events
    where
        user_id = $customer and product_id is not null and list_contains($event_types, event_type)
        and event_time < if(_is_date, $date_cutoff, $cutoff)
),

-- final
final as (
    select
        event_time,
        _action_type,
        product_id,
        _source,
        _line,
        _shown
    from actions
    order by
        event_time desc, _action_type desc, product_id desc, $ties,
        list_position($sources, _source) asc, _line asc, _row asc
    limit $most
)

select * from final
