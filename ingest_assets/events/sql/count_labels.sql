with

-- import
rankings as (
    select * from day_rankings
),

-- logical
labelled as (
    select list_transform(impressions, lambda item: item['is_order']) as labels
    from rankings
),

-- final
final as (
    select
        count(*) filter (where list_contains(labels, true)) as with_order,
        count(*) filter (where list_contains(labels, true) and list_contains(labels, false)) as mixed
    from labelled
)

select * from final
