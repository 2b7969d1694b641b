with

-- import
events as (
    select * from typed_rows
),

-- final
final as (
    select
        _group,
        dt,
        count(*) as rows,
        count(*) - count(_rejects) as faultless,
        min(event_time) as first,
        max(event_time) as last,
        count(*) filter (where user_id is null or product_id is null) as unusable,
        count(user_session) > 0 as has_sessions,
        sum(xor(hash(hash(event_time, event_type, product_id, user_id, user_session)), _field_hash))::varchar as digest,
        sum(case when _is_date then hash(hash(event_time, event_type, product_id, user_id, _field_hash)) end)::varchar
            as date_digest
    from events
    group by _group, dt
)

select * from final
order by dt
