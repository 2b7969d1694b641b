with

-- import
rankings as (
    select * from typed_rows
),

pieces as (
    select * from ranking_pieces
),

-- logical
items as (
    select
        rankings.customer_id,
        rankings.ranking_id,
        rankings.shown_at,
        rankings._source,
        rankings._line,
        rankings._row,
        pieces.place,
        unnest(rankings.impressions) as item,
        unnest(rankings._details) as details,
        generate_subscripts(rankings.impressions, 1) as number
    from rankings
    inner join pieces using (_source, _line, _row)
),

-- final
final as (
    select
        customer_id,
        ranking_id,
        list(item order by details['logged_position'] nulls last, place, number) as impressions,
        list(details order by details['logged_position'] nulls last, place, number) as _details,
        min(shown_at) as shown_at,
        arg_max(_source, place) as _source,
        arg_max(_line, place) as _line,
        arg_max(_row, place) as _row
    from items
    group by customer_id, ranking_id
)

select * from final
