with

-- import
actions as (
    select * from day_actions
),

-- logical
buckets as (
    select count(*) as actions
    from actions
    group by (hash(customer_id) & 65535)::usmallint
),

-- final
final as (
    select
        coalesce(sum(actions), 0) as actions,
        coalesce(max(actions), 0) as fullest_bucket
    from buckets
)

select * from final
