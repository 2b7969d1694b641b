with

-- import
all_rows as (
    select * from element_rows
),

marked_rows as (
    select * from marked
),

-- logical
touched_records as (
    select all_rows.* from all_rows
    semi join marked_rows using (_line)
),

by_element as (
    select
        touched_records._line,
        touched_records.element,
        count(*) as element_size,
        count(marked_rows.is_erased) as going
    from touched_records
    left join marked_rows using (_line, _row)
    group by touched_records._line, touched_records.element
),

-- final
final as (
    select
        _line,
        element,
        bool_and(going = element_size) over (partition by _line) as is_whole,
        going < element_size as is_split
    from by_element
    qualify going > 0
)

select * from final
