with

-- import
pieces as (
    select * from ranking_pieces
),

-- logical
items as (
    select
        customer_id,
        ranking_id,
        shown_at,
        _source,
        _line,
        _row,
        latest_source,
        age,
        is_a_tables,
        _lines[if(is_by_item, generate_subscripts(impressions, 1), 1)] as line,
        unnest(impressions) as item,
        unnest(_details) as details,
        generate_subscripts(impressions, 1) as number
    from pieces
    where is_part
),

latest_at_each_position as (
    select
        *,
        not is_a_tables and details['logged_position'] is not null
        and age > min(age) over (partition by customer_id, ranking_id, details['logged_position']) as is_resent
    from items
),

-- final
final as (
    select
        *,
        row_number() over (
            partition by customer_id, ranking_id, is_resent
            order by details['logged_position'] asc nulls last, age desc, number asc
        ) as place
    from latest_at_each_position
)

select * from final
