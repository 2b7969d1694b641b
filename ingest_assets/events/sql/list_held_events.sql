with

-- import
skipped as (
    select * from skipped_events
),

-- final
final as (
    select
        _source,
        _line as line,
        null::varchar as column_name,
        event_time::varchar as value,
        'late: at or before the watermark ' || held_until || ', and late_rows is "hold"' as reason,
        true as dropped
    from skipped
    where outcome = 'held'
)

select * from final
