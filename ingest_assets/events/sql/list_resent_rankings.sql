with

-- import
pieces as (
    select * from ranking_pieces
),

items as (
    select * from ranking_items
),

-- logical
lost_lines as (
    select
        _source,
        latest_source,
        ranking_id,
        unnest(_lines) as line,
        'resent' as outcome
    from pieces
    where not is_part
    union all
    select
        _source,
        latest_source,
        ranking_id,
        line,
        if(bool_or(is_resent), 'resent', 'past_limit') as outcome
    from items
    group by _source, latest_source, customer_id, ranking_id, _row, line
    having bool_and(is_resent or place > $most)
),

-- final
final as (
    select
        _source,
        line,
        'ranking_id' as column_name,
        ranking_id as value,
        if(
            outcome = 'resent',
            'the ranking was sent again, and the later one is used',
            format('its ranking is past the limit of {:,} items', $most)
        ) as reason,
        true as dropped,
        outcome,
        latest_source
    from lost_lines
)

select * from final
