with

-- import
items as (
    select * from ranking_items
),

-- final
final as (
    select
        customer_id,
        ranking_id,
        list(item order by place) as impressions,
        list(details order by place) as _details,
        min(shown_at) as shown_at
    from items
    where not is_resent and place <= $most
    group by customer_id, ranking_id
)

select * from final
