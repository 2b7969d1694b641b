with

-- import
keys as (
    select * from file_keys
),

-- final
final as (
    select
        id_key,
        min(source_id) as source_id,
        nullif(max(source_id), min(source_id)) as other_id
    from keys
    group by id_key
)

select * from final
