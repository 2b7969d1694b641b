with

-- import
rankings as (
    select * from typed_rows
),

-- logical
superseded as (
    select
        _source,
        _line,
        _row,
        _lines,
        ranking_id
    from rankings
    qualify row_number() over (
        partition by customer_id, ranking_id order by list_position($sources, _source) desc, _line desc, _row desc
    ) > 1
),

-- final
final as (
    select
        _source,
        _line,
        _row,
        unnest(_lines) as line,
        'ranking_id' as column_name,
        ranking_id as value,
        'the ranking was sent again, and the later one is used' as reason,
        true as dropped
    from superseded
)

select * from final
