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
        rankings.impressions,
        rankings.shown_at,
        rankings._details
    from rankings
    anti join resent using (_source, _line, _row)
)

select * from final
order by customer_id, ranking_id
