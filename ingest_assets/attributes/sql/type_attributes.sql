with

-- import
cells as (
    select * from read_cells
),

-- final
final as (
    select
        id,
        valid_from,
        -- A date's row holds as its day ends, and so just before a row of that very time.
        2 * epoch_us(valid_from) + is_time::bigint as moment,
        content,
        $source::varchar as _source,
        _line,
        _row,
        _rejects,
        coalesce(ends_with(_rejects, '"dropped":true}]'), false) as is_dropped
    from cells
)

select * from final
