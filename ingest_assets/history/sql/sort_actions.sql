select * from day_actions
order by customer_id asc, action_time desc, action_type desc, item_id desc, $ties
