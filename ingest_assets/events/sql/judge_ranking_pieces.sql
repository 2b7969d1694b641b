with

-- import
rankings as not materialized (
    select * from typed_rows
),

sources as (
    select * from day_sources
),

-- logical
in_several_pieces as (
    select
        customer_id,
        ranking_id
    from rankings
    group by customer_id, ranking_id
    having count(*) > 1
),

pieces as (
    select
        rankings.*,
        sources.delivery,
        sources.is_by_item,
        sources.is_a_tables,
        list_transform(rankings._details, lambda item: item['logged_position']) as positions,  -- noqa: RF02
        list_transform(rankings.impressions, lambda item: item['item_id']) as item_ids,  -- noqa: RF02
        row_number() over (
            partition by rankings.customer_id, rankings.ranking_id
            order by sources.place desc, rankings._line desc, rankings._row desc
        ) as age
    from rankings
    semi join in_several_pieces using (customer_id, ranking_id)
    inner join sources using (_source)
),

beside_the_latest as (
    select
        pieces.*,
        latest._source as latest_source,
        pieces.is_by_item and latest.is_by_item as are_by_item,
        pieces.delivery = latest.delivery as are_one_delivery,
        list_count(pieces.positions) = len(pieces.item_ids)
        and list_count(latest.positions) = len(latest.item_ids) as have_positions,
        len(list_intersect(pieces.positions, latest.positions)) as shared_positions,
        len(list_intersect(list_zip(pieces.positions, pieces.item_ids), list_zip(latest.positions, latest.item_ids)))
            as shared_rows,
        list_has_any(pieces.item_ids, latest.item_ids) as share_an_item
    from pieces
    inner join pieces as latest using (customer_id, ranking_id)
    where latest.age = 1
),

-- final
final as (
    select
        *,
        age = 1 or coalesce(case
            -- A Delta table's writers cut files wherever they like.
            when are_by_item and are_one_delivery and is_a_tables then true
            -- Files that overlap agree on the item at a position. One that has another item there is a new ranking.
            when have_positions then shared_positions = if(are_by_item, shared_rows, 0)
            else are_by_item and are_one_delivery and not share_an_item
        end, false) as is_part
    from beside_the_latest
)

select * from final
