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
        bit_or(1 << coalesce(list_position($types, event_type), 0)) as type_bits,
        sum(hash(_action_hash, user_session))::varchar as digest,
        sum(columns('^_hash_'))::varchar  -- noqa: AL03
    from events
    group by _group, dt
)

select * from final
order by dt
