with

-- import
events as not materialized (
    select * from typed_rows
),

sources as not materialized (
    select * from day_sources
),

earlier_keys as not materialized (
    select * from keys_of_the_day_before
),

-- logical
placed as not materialized (
    select
        events._source,
        events._line,
        events._row,
        events._is_date,
        events.event_time,
        sources.arrival,
        sources.delivery,
        sources.held_until,
        coalesce(events.event_time <= sources.held_until, false) as is_held,
        hash(events.dataset, events.event_time, events.user_id, events.product_id) as content_hash,
        events._content as content,
        events._key,
        events.dataset,
        sources.path_rank,
        -- The rows that `unnest` makes of one record share its key, and stay or go together.
        if(sources.is_unnested, 0, events._row) as record
    from events
    inner join sources using (_source)
),

keyed as not materialized (
    select * from placed
    where not is_held and _key is not null
),

outdated as (
    select * from keyed
    qualify rank() over (partition by dataset, _key order by path_rank desc, _line desc, record desc) > 1
    union
    select keyed.* from keyed
    semi join earlier_keys using (dataset, _key)
),

in_several_deliveries as (
    select content_hash
    from placed
    where not is_held and _key is null
    group by content_hash
    having min(delivery) < max(delivery)
),

numbered_copies as (
    select
        placed.*,
        row_number() over (
            partition by placed.content, placed.delivery order by placed.arrival, placed._line, placed._row
        ) as copy_number
    from placed
    semi join in_several_deliveries using (content_hash)
    where not placed.is_held and placed._key is null
),

later_copies as (
    select
        *,
        first_value(_source) over same_copy as original
    from numbered_copies
    window same_copy as (partition by content, copy_number order by arrival, _line, _row)
    qualify row_number() over same_copy > 1
),

-- final
final as (
    select
        _source,
        _line,
        _row,
        event_time,
        held_until,
        case when _is_date then 'same_date' else 'repeated' end as outcome,
        original
    from later_copies
    union all
    select
        _source,
        _line,
        _row,
        event_time,
        held_until,
        if(is_held, 'held', 'outdated') as outcome,
        null as original
    from (
        select * from placed
        where is_held
        union all
        select * from outdated
    ) as left_out
)

select * from final
