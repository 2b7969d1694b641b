with

-- import
rankings as (
    select * from neighbouring_rankings
),

-- logical
sampled_rankings as (
    select
        dt,
        ranking_id,
        customer_id
    from rankings
    qualify row_number() over (partition by dt order by hash(dt, ranking_id, customer_id)) <= $rankings
),

items as (
    select
        rankings.dt,
        rankings.ranking_id,
        rankings.customer_id,
        rankings.shown_at,
        generate_subscripts(rankings.impressions, 1) as position,
        unnest(rankings.impressions) as item
    from rankings
    semi join sampled_rankings using (dt, ranking_id, customer_id)
),

-- final
final as (
    select
        * exclude (item),
        item['item_id'] as item_id,
        row_number() over () as _number
    from items
    qualify row_number() over (partition by dt, ranking_id, customer_id order by hash(ranking_id, position)) <= $most
)

select * from final
