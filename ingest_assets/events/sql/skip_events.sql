with

-- import
events as not materialized (
    select * from typed_rows
),

sources as not materialized (
    select * from day_sources
),

-- logical
placed as not materialized (
    select
        events._source,
        events._line,
        events._row,
        events._is_date,
        events.event_time,
        sources.arrival,
        sources.delivery,
        sources.held_until,
        coalesce(events.event_time <= sources.held_until, false) as is_held,
        hash(events.dataset, events.event_time, events.user_id, events.product_id) as likeness,
        (
            events.dataset, events.event_time, events.event_type, events.product_id, events.category_id,
            events.category_code, events.brand, events.price, events.user_id, events.user_session,
            events._is_date, events._other
        ) as content
    from events
    inner join sources using (_source)
),

in_several_deliveries as (
    select likeness
    from placed
    where not is_held
    group by likeness
    having min(delivery) < max(delivery)
),

numbered_copies as (
    select
        placed.*,
        row_number() over (
            partition by placed.content, placed.delivery order by placed.arrival, placed._line, placed._row
        ) as copy_number
    from placed
    semi join in_several_deliveries using (likeness)
    where not placed.is_held
),

later_copies as (
    select
        *,
        first_value(_source) over same_copy as original
    from numbered_copies
    window same_copy as (partition by content, copy_number order by arrival, _line, _row)
    qualify row_number() over same_copy > 1
),

-- final
final as (
    select
        _source,
        _line,
        _row,
        event_time,
        held_until,
        case when _is_date then 'same_date' else 'repeated' end as outcome,
        original
    from later_copies
    union all
    select
        _source,
        _line,
        _row,
        event_time,
        held_until,
        'held' as outcome,
        null as original
    from placed
    where is_held
)

select * from final
