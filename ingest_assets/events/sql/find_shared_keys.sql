with

-- import
keys as not materialized (
    select * from id_keys
),

-- logical
shared_keys as (
    select id_key
    from keys
    group by id_key
    having count(*) > 1
),

-- final
final as (
    select
        min(keys.source_id) as source_id,
        max(keys.source_id) as other_id
    from keys
    inner join shared_keys on keys.id_key = shared_keys.id_key
    group by keys.id_key
)

select * from final
order by source_id
limit 3
