"""Each log of the cookbook gives its actions and a training set: by the recipe, and by what `suggest` writes."""

import re
from pathlib import Path

import pytest

from ingest_assets.suggest.document import merge_into
from ingest_assets.suggest.proposal import propose
from ingest_assets_tests.logs.shapes import SHAPES

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs/cookbook.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"(?ms)^## (.+?)$.*?^```toml\n(.*?)^```", PAGE))
SPELLED = """
    select coalesce(c.source_id, a.customer_id::varchar), coalesce(i.source_id, a.item_id::varchar), action_type,
        action_time
    from actions as a left join customer_keys as c using (customer_id) left join item_keys as i using (item_id)
"""
LABELS = """
    select count(*) filter (is_order), count(*) filter (not is_order), count(distinct (ranking_id, customer_id))
    from training_examples
"""


def test_every_recipe_has_a_log():
    assert RECIPES.keys() == SHAPES.keys()


@pytest.mark.parametrize("by", ["recipe", "suggest"])
@pytest.mark.parametrize("name", SHAPES)
def test_a_log_gives_its_actions_and_a_ranking_for_each_visit(shop, name, by):
    log = SHAPES[name]()
    for path, content in log.files.items():
        shop.put(path).write_bytes(content)
    if by == "recipe":
        shop.configure(RECIPES[name])
    else:
        merge_into(shop.root / "ingest.toml", propose(shop.home, path.partition("/")[0]))

    report = shop.run()

    assert not report.errors
    assert "refused" not in shop.statuses().values()
    assert sorted(shop.rows(SPELLED)) == sorted(log.actions)
    labels = {"MIND": (60, 180), "Online Retail": (120, 0), "H&M": (120, 0)}.get(name, (120, 120))
    assert shop.rows(LABELS) == [(*labels, 60)]
