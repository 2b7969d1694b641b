with

-- import
rankings as (
    select * from typed_rows
),

-- final
final as (
    select
        dt,
        sum(len(_lines))::bigint as rows,
        dt::timestamp as first,
        dt::timestamp as last,
        0 as unusable,
        max(len(impressions)) as longest_ranking,
        min(shown_at) as first_shown,
        max(shown_at) as last_shown,
        sum(hash(hash(ranking_id, customer_id, impressions, shown_at, _details)))::varchar
        || case when count(*) > count(distinct row(ranking_id, customer_id)) then any_value(_source) else '' end
            as digest
    from rankings
    group by dt
)

select * from final
order by dt
