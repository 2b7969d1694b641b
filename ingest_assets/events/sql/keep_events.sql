with

-- import
events as (
    select * from typed_rows
),

skipped as (
    select * from skipped_events
),

-- logical
left_out as (
    select * from skipped
    where outcome in ('held', 'repeated', 'outdated')
),

-- final
final as (
    select events.*
    from events
    anti join left_out using (_source, _line, _row)
)

select * from final
