"""The recipe in docs/bi.md loses no order."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/bi.md"


def test_every_order_counts_once_whatever_became_of_its_customer(shop):
    shop.db.execute(
        re.search(r"CREATE VIEW customer_revenue.*?;", PAGE.read_text(), re.S)[0].replace("customers_", "people_")
    )
    shop.merge(2, soft_delete={"deleted_at": "now"})
    shop.merge(3)
    shop.db.execute("INSERT INTO orders VALUES (1, 102, 1000), (2, 103, 1000)")
    shop.db.execute("UPDATE customer SET deleted_at = now() WHERE id IN (8, 9)")
    entities = shop.work().entities()
    assert shop.rows("SELECT sum(orders), sum(revenue) FROM customer_revenue") == shop.rows(
        "SELECT count(*), sum(total) FROM orders"
    )
    lines = {(entity, customer): orders for entity, customer, *_, orders, _ in shop.rows("TABLE customer_revenue")}
    assert [lines[key] for key in [(entities[2], None), (entities[3], None), (None, 8), (None, 9)]] == [5, 5, 2, 2]
