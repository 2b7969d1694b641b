with

-- import
rankings as (
    select * from whole_rankings
),

-- logical
sizes as (
    select
        customer_id,
        ranking_id,
        sum(len(impressions)) as items
    from rankings
    group by customer_id, ranking_id
),

-- final
final as (
    select
        customer_id,
        ranking_id,
        sum(items) over (order by customer_id, ranking_id) // $most as slice
    from sizes
)

select * from final
