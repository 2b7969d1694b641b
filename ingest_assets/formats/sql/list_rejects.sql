with

-- import
marked as (
    select * from marked_rows
),

-- logical
one_per_fault as (
    select
        _line,
        unnest(from_json(
            _rejects,
            '[{"column_name": "varchar", "value": "varchar", "reason": "varchar", "dropped": "boolean"}]'
        )) as fault
    from marked
    where _rejects is not null
),

-- final
final as (
    select
        $source::varchar as _source,
        _line as line,
        fault['column_name'] as column_name,
        fault['value'] as value,
        fault['reason'] as reason,
        fault['dropped'] as dropped
    from one_per_fault
)

select * from final
