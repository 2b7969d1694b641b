import random

from ingest_assets.serving import Histories


def test_sums_with_refunds_are_the_same_in_training_and_serving_to_the_last_digit(shop):
    generator = random.Random(0)
    spent = {"by": "customer", "aggregate": "sum", "column": "price", "windows": ["1d", "all"]}
    shop.configure(cutoff="ranking", features={"spent": spent})
    rows = []
    for customer in range(30):
        prices = [generator.randrange(10**6) / 100 for _ in range(40)]
        for price in (0.2, *prices, *(-price for price in prices)):
            rows.append(
                (f"2025-01-0{generator.choice('12')} {generator.randrange(10):02}:00", "view", 1, customer, price)
            )
        # These lie among the others, and wait for their day to end.
        rows += [("2025-01-02", "view", 1, customer, 5)] * generator.randrange(1, 9)
    shop.put_rows("events/a.csv", "event_time,event_type,product_id,user_id,price", rows)
    shown = [("2025-01-02", customer, customer, 1, False, "2025-01-02 12:00") for customer in range(30)]
    shop.put_rows("impressions/a.csv", "dt,ranking_id,customer_id,item_id,is_order,shown_at", shown)
    shop.load()

    histories = Histories(shop.root)
    served = [(each, histories.ranking(each, [1], "2025-01-02 12:00")["spent_all"].item()) for each in range(30)]

    assert served == shop.rows("select customer_id, spent_all from example_features order by 1")
