with

-- import
rankings as (
    select * from sampled_rankings
),

written as (
    select * from sampled_output
),

stored_actions as (
    select * from valued_actions
),

-- logical
wanted as (
    select distinct
        since,
        customer_id,
        cutoff
    from rankings
),

latest as (
    select
        wanted.since,
        wanted.customer_id,
        wanted.cutoff,
        stored_actions.item_id,
        stored_actions.action_type,
        stored_actions.field_values,
        row_number() over (
            partition by wanted.since, wanted.customer_id, wanted.cutoff
            order by
                stored_actions.action_time desc, stored_actions.action_type desc, stored_actions.item_id desc, $ties
        ) as recency
    from wanted
    inner join stored_actions using (customer_id)
    where stored_actions.action_time >= wanted.since and stored_actions.counts_from <= wanted.cutoff
    qualify recency <= $most
),

histories as (
    select
        since,
        customer_id,
        cutoff,
        list(field_values order by recency) as field_values,
        list(item_id order by recency) as items,
        list(action_type order by recency) as types,
        count(*) as action_count
    from latest
    group by since, customer_id, cutoff
),

expected as (
    select
        rankings.dt,
        rankings.ranking_id,
        rankings.customer_id,
        rankings.impressions,
        rankings.shown_at,
        coalesce(histories.field_values, []) as field_values,
        list_resize(coalesce(histories.items, []), $most, 0) as actions,
        list_resize(coalesce(histories.types, []), $most, 0) as action_types,
        coalesce(histories.action_count, 0) as action_count
    from rankings
    left join histories using (since, customer_id, cutoff)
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
        or expected.shown_at is distinct from written.shown_at
        or expected.field_values is distinct from written.field_values
        or expected.actions is distinct from written.actions
        or expected.action_types is distinct from written.action_types
        or expected.action_count is distinct from written.action_count
),

-- final
final as (
    select
        dt,
        count(distinct customer_id) as customers
    from differing
    group by dt
)

select * from final
