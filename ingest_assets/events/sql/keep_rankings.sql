with

-- import
rankings as (
    select * from typed_rows
),

resent as (
    select * from resent_rows
),

-- final
final as (
    select
        rankings.ranking_id,
        rankings.customer_id,
        rankings.impressions
    from rankings
    anti join resent on rankings._source = resent._source and rankings._line = resent.line
)

select * from final
order by customer_id, ranking_id
