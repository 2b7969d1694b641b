with

-- import
cells as (
    select * from read_cells
),

-- logical
items_by_ranking as (
    select
        dt,
        ranking_id,
        customer_id,
        min(_line) as first_line,
        min(_line) filter (where _rejects is not null) as first_bad_line,
        list_sort(list({
            'position': coalesce(item_position, 9223372036854775807),
            'line': _line,
            'item_id': item_id,
            'is_order': is_order,
            'rejects': _rejects
        })) as items
    from cells
    group by
        dt, ranking_id, customer_id,
        case when dt is null or ranking_id is null or customer_id is null then _line end
),

-- final
final as (
    select
        dt,
        ranking_id,
        customer_id,
        list_transform(items, lambda item: { 'item_id': item['item_id'], 'is_order': item['is_order'] })
            as impressions,
        $source::varchar as _source,
        first_line as _line,
        list_transform(items, lambda item: item['line']) as _lines,
        case
            when first_bad_line is not null
                then list_transform(items, lambda item: coalesce(item['rejects'], to_json([{
                    'value': ranking_id,
                    'reason': 'its ranking has a bad item on line ' || first_bad_line,
                    'dropped': true
                }])::varchar))
        end as _rejects
    from items_by_ranking
)

select * from final
