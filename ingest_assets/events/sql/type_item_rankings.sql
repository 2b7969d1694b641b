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
        min(shown_at) as shown_at,
        any_value(customer_text) as customer_text,
        min(_line) as first_line,
        min(_row) as first_row,
        min(_line) filter (where ends_with(_rejects, '"dropped":true}]')) as first_bad_line,
        count(_rejects) as listed_rows,
        list_sort(list({
            'position': coalesce(item_position, 9223372036854775807),
            'line': _line,
            'row': _row,
            'item_id': item_id,
            'is_order': is_order,
            'item_text': item_text,
            'details': details,
            'rejects': _rejects
        })) as items
    from cells
    group by
        dt, ranking_id, customer_id,
        case when dt is null or ranking_id is null or customer_id is null then (_line, _row) end
),

-- final
final as (
    select
        dt,
        ranking_id,
        customer_id,
        list_transform(items, lambda item: { 'item_id': item['item_id'], 'is_order': item['is_order'] })
            as impressions,
        shown_at,
        list_transform(items, lambda item: item['details']) as _details,
        $source::varchar as _source,
        first_line as _line,
        first_row as _row,
        customer_text,
        list_transform(items, lambda item: item['item_text']) as item_texts,
        first_bad_line is not null as is_dropped,
        list_transform(items, lambda item: item['line']) as _lines,
        case
            when first_bad_line is not null
                then list_transform(items, lambda item: case
                    when ends_with(item['rejects'], '"dropped":true}]') then item['rejects']
                    else to_json([{
                        'value': ranking_id,
                        'reason': 'its ranking has a bad item on line ' || first_bad_line,
                        'dropped': true
                    }])::varchar
                end)
            when listed_rows > 0 then list_transform(items, lambda item: item['rejects'])
        end as _rejects
    from items_by_ranking
)

select * from final
