with

-- import
keyed as (
    select * from keyed_rows
),

-- final
final as (
    select
        _part,
        _line
    from keyed
    qualify row_number() over (partition by row_key order by file_rank desc, _line desc) > 1
)

select * from final
