with

-- import
rankings as (
    select * from ranking_labels
),

-- final
final as (
    select
        count(*) filter (where list_count(labels) > 0) as labelled_rankings,
        count(*) filter (where list_count(labels) < len(labels)) as open_rankings,
        count(*) filter (where list_contains(labels, true)) as with_a_positive,
        count(*) filter (where list_contains(labels, true) and list_contains(labels, false)) as mixed
    from rankings
)

select * from final
