with

-- import
shaped_rows as (
    select * from shaped
),

marked_rows as (
    select * from marked
),

-- logical
numbered as (
    select
        _line,
        _row,
        row_number() over (partition by _line order by _row) as element,
        count(*) over (partition by _line) as elements
    from shaped_rows
    semi join marked_rows using (_line)
),

-- final
final as (
    select
        _line,
        element,
        count(*) over (partition by _line) = elements as is_whole
    from numbered
    semi join marked_rows using (_line, _row)
)

select * from final
