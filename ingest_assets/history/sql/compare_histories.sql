with

-- import
rankings as (
    select * from sampled_rankings
),

written as (
    select * from sampled_output
),

stored_actions as (
    select * from sampled_actions
),

-- logical
wanted as (
    select distinct
        dt,
        first_day,
        customer_id
    from rankings
),

latest as (
    select
        wanted.dt,
        wanted.customer_id,
        stored_actions.item_id,
        stored_actions.action_type,
        row_number() over (
            partition by wanted.dt, wanted.customer_id
            order by stored_actions.action_time desc, stored_actions.action_type desc, stored_actions.item_id desc
        ) as recency
    from wanted
    inner join stored_actions using (customer_id)
    where stored_actions.dt >= wanted.first_day and stored_actions.dt < wanted.dt
    qualify recency <= $most
),

histories as (
    select
        dt,
        customer_id,
        list(item_id order by recency) as items,
        list(action_type order by recency) as types,
        count(*) as action_count
    from latest
    group by dt, customer_id
),

expected as (
    select
        rankings.dt,
        rankings.ranking_id,
        rankings.customer_id,
        rankings.impressions,
        list_resize(coalesce(histories.items, []), $most, 0) as actions,
        list_resize(coalesce(histories.types, []), $most, 0) as action_types,
        coalesce(histories.action_count, 0) as action_count
    from rankings
    left join histories using (dt, customer_id)
    where $keep_empty or histories.action_count > 0
),

differing as (
    select
        dt,
        customer_id
    from expected
    full join written using (dt, ranking_id, customer_id)
    where
        expected.impressions is distinct from written.impressions
        or expected.actions is distinct from written.actions
        or expected.action_types is distinct from written.action_types
        or expected.action_count is distinct from written.action_count
),

-- final
final as (
    select
        dt,
        list(distinct customer_id order by customer_id) as customers
    from differing
    group by dt
)

select * from final
order by dt
