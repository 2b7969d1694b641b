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
        shown_at,
        details as _details,
        $source::varchar as _source,
        _line,
        _row,
        customer_text,
        item_texts,
        coalesce(ends_with(_rejects, '"dropped":true}]'), false) as is_dropped,
        [_line] as _lines,
        case when _rejects is not null then [_rejects] end as _rejects
    from cells
)

select * from final
