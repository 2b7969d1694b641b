with

-- import
rankings as (
    select * from typed_rows
),

tables as (
    select * from table_files
),

resent as (
    select * from resent_rows
),

-- logical
in_tables as (
    select
        rankings.customer_id,
        rankings.ranking_id,
        rankings._source,
        rankings._line,
        rankings._row,
        tables.delivery,
        tables.place
    from rankings
    inner join tables using (_source)
),

winners as (
    select
        in_tables.customer_id,
        in_tables.ranking_id,
        in_tables.delivery
    from in_tables
    anti join resent using (_source, _line, _row)
),

-- final
final as (
    select in_tables.*
    from in_tables
    semi join winners using (customer_id, ranking_id, delivery)
    qualify count(*) over (partition by in_tables.customer_id, in_tables.ranking_id) > 1
)

select * from final
