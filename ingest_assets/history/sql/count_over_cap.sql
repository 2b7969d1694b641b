with

-- import
actions as not materialized (
    select * from day_actions
),

-- logical
buckets_over_cap as (
    select (hash(customer_id) & 65535)::usmallint as bucket
    from actions
    group by bucket
    having count(*) > $most
),

-- final
final as (
    select
        actions.customer_id,
        actions.action_type,
        count(*) - $most as excess
    from actions
    semi join buckets_over_cap on (hash(actions.customer_id) & 65535)::usmallint = buckets_over_cap.bucket
    group by actions.customer_id, actions.action_type
    having count(*) > $most
)

select * from final
