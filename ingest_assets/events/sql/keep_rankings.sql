select
    ranking_id,
    customer_id,
    impressions,
    shown_at,
    _details
from whole_rankings
order by customer_id, ranking_id
