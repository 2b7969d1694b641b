with

-- import
cells as (
    select * from read_cells
),

-- final
final as (
    select
        dt,
        ranking_id,
        customer_id,
        impressions,
        $source::varchar as _source,
        _line,
        [_line] as _lines,
        case when _rejects is not null then [_rejects] end as _rejects
    from cells
)

select * from final
