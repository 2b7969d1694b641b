import itertools
import json
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from threading import Event

import psutil
import pytest

from ingest_assets.training import Vocabulary, ranking_batches
from ingest_assets_tests.examples.market import DAYS, Market
from ingest_assets_tests.oracle import Event as Acted
from ingest_assets_tests.serving.servers import JSON, Server, eventually
from ingest_assets_tests.shop import Shop
from ingest_assets_tests.training.boutique import listed

pytestmark = pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")
SECRET_CUSTOMER, YESTERDAY = 5_987_654_321, f"{date.fromordinal(datetime.now(UTC).toordinal() - 1)} 10:00:00"
CLICK = {"customer_id": 7, "item_id": 5, "action": "click"}
SETTINGS = {"cutoff": "ranking", "past_actions_count": 5000, "features": {"seen": {"by": "item"}}}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("server") / "home")
    shop.configure(**SETTINGS)
    shop.put_events("events/a.csv", f"{YESTERDAY},view,1,7", f"{YESTERDAY},view,1,100")
    shop.load()
    return shop


@pytest.fixture
def shop(built, tmp_path):
    return Shop(shutil.copytree(built.root, tmp_path / "home", ignore=shutil.ignore_patterns("live")))


@pytest.fixture(scope="module")
def server(built):
    with Server(built) as server:
        yield server


@pytest.mark.slow
@pytest.mark.parametrize("cutoff", ["ranking", "day"])
def test_a_replay_of_the_last_days_gives_what_training_holds_once_they_are_loaded(tmp_path, cutoff):
    market, shop = (
        Market.random(3, cutoff=cutoff, history_fields=("action_time", "price", "item_price")),
        Shop(tmp_path / "home"),
    )
    logs = ("events/a.csv", "previous_orders/a.csv")
    # So that the orders have a watermark from the start.
    market.files[logs[1]] += (market.files[logs[1]][0]._replace(when=DAYS[0]),)
    oracle, whole = (
        market.oracle.base,
        {path: list({row[:4]: row for row in market.files[path]}.values()) for path in logs},
    )
    # A purchase at midnight equals an order that has only that date.
    orders = {(oracle.instant(row), "purchase", *row[2:4]) for row in whole[logs[1]]}
    whole[logs[0]] = [row for row in whole[logs[0]] if row[:4] not in orders]
    del market.files["events/late.csv"]
    # The events reach further than the orders, so some of what is posted is loaded already.
    market.files |= {
        path: [row for row in whole[path] if oracle.day(row) < day]
        for path, day in zip(logs, (DAYS[4], DAYS[2]), strict=True)
    }
    market.configure(shop)
    market.put(shop, market.files)
    shop.load()
    steps = [(oracle.instant(row), 1, row) for rows in whole.values() for row in rows if oracle.day(row) >= DAYS[2]]
    steps += [(row.shown_at or oracle.midnight(row.day), 0, row) for row in market.files["impressions/a.csv"]]
    answers = {}
    with Server(shop) as server:
        for _, _, row in sorted(steps, key=lambda step: step[:2]):
            if isinstance(row, Acted):
                action = {
                    "customer_id": str(row.customer),
                    "item_id": row.item,
                    "action": row.type,
                    "action_time": row.when,
                }
                assert server.post(action | {"price": row.price}) == server.post(action) == 200
            else:
                answers[row.id] = server.ranking(
                    row.customer, [item for item, _ in row.items], at=row.shown_at or row.day
                )
        market.files |= whole
        market.put(shop, logs)
        shop.load(("reload", "events/a.csv"))
        shop.load(("reload", "previous_orders/a.csv"))
        server.catch_up()
        rankings = {row.id: row for row in market.files["impressions/a.csv"]}
        for batch in ranking_batches(shop.root, labels=[], batch_size=1):
            row = rankings.pop(batch["ranking_id"][0])
            expected = {
                name: listed(batch[name])
                for name in batch.keys() - {"dt", "ranking_id", "customer_id", "shown_at", "is_order"}
            }
            for answer in (
                answers[row.id],
                server.ranking(row.customer, expected["item_id"], at=row.shown_at or row.day),
            ):
                assert {name: answer[name] for name in answer.keys() - {"commit", "loaded_until"}} == expected
    assert not rankings


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/v1/actions", '{"actions": [', 400, "no JSON"),
        ("/v1/actions", "[" * 100_000, 400, "no JSON"),
        ("/v1/actions", "[]", 400, "JSON object"),
        ("/v1/actions", {"actions": [CLICK, CLICK | {"action": "like"}]}, 422, "actions[1].action"),
        ("/v1/actions", {"actions": [CLICK, CLICK | {"item_id": 1.5}]}, 422, "actions[1].item_id"),
        ("/v1/actions", {"actions": [CLICK, CLICK | {"customer_id": None}]}, 422, "actions[1].customer_id"),
        ("/v1/actions", {"actions": [CLICK, CLICK | {"action_time": "soon"}]}, 422, "actions[1].action_time"),
        ("/v1/actions", {"actions": [CLICK, CLICK | {"price": "NaN"}]}, 422, "actions[1].price"),
        ("/v1/actions", {"actions": [CLICK, CLICK | {"prize": 1}]}, 422, "actions[1].prize"),
        ("/v1/actions", {"actions": [CLICK] * 10_001}, 422, "actions: has 10,001"),
        ("/v1/ranking", {"customer_id": 7, "items": [1] * 10_001}, 422, "items: has 10,001"),
        ("/v1/ranking", {"customer_id": 7, "items": [1, [2]]}, 422, "items"),
        ("/v1/ranking", {"customer_id": 7, "items": 1}, 422, "items"),
        ("/v1/ranking", {"customer_id": 2**63, "items": []}, 422, "customer_id"),
        ("/v1/ranking", {"customer_id": 7, "items": [], "at": 1735819200}, 422, "at"),
        ("/v1/ranking", None, 405, "POST"),
        ("/v2/ranking", None, 404, "openapi"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_field_and_stores_nothing(server, path, body, status, named):
    refusal = server.ask(path, body)
    assert (refusal[0], named in refusal[1]["error"]) == (status, True), refusal
    assert server.ranking(7)["actions"] == [1]


def test_a_body_past_the_limit_is_refused_by_its_length_or_as_it_arrives(server):
    assert server.ask("/v1/actions", "", JSON | {"Content-Length": "1000001"})[0] == 413
    assert server.ask("/v1/actions", iter([b" " * 1_000_001]))[0] == 413


@pytest.mark.parametrize(
    "headers",
    [
        JSON | {"Origin": "null"},
        JSON | {"Host": "shop.example"},
        JSON | {"Sec-Fetch-Site": "cross-site"},
        {"Content-Type": "text/plain"},
    ],
)
def test_no_web_page_can_read_or_post(server, headers):
    for path, body in (("/v1/actions", {"actions": [CLICK]}), ("/v1/ranking", {"customer_id": 7, "items": [1]})):
        assert server.ask(path, body, headers)[0] in (403, 415)
    assert server.ranking(7)["actions"] == [1]


def test_strangers_health_metrics_and_the_description(server):
    answer = server.ranking(404, [404, 1])
    assert (answer["actions"], answer["seen_all"], answer["loaded_until"]) == (
        [],
        [0, 2],
        YESTERDAY.replace(" ", "T") + "Z",
    )
    assert server.ranking(404, [])["seen_all"] == []
    assert 14 * 3600 <= server.ask("/health")[1]["data_age_seconds"] < 39 * 3600
    assert 'ingest_assets_requests_total{path="/v1/ranking",status="200"} 0' not in (
        metrics := server.ask("/metrics")[1]
    )
    assert "ingest_assets_data_age_seconds" in metrics
    described = server.ask("/openapi.json")[1]
    schema = described["paths"]["/v1/ranking"]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
    assert set(schema["required"]) <= answer.keys() and "http" not in json.dumps(described["paths"])
    assert not any("dagster" in each.path for each in psutil.Process(server.process.pid).memory_maps())


def test_a_token_guards_all_but_health_and_another_host_needs_one(shop, tmp_path):
    refused = shop.command("serve", "--host", "0.0.0.0")
    assert (refused.returncode, "INGEST_ASSETS_SERVE_TOKEN" in refused.stderr) == (2, True)
    Vocabulary([9, 1], [1, 1]).save(tmp_path / "vocabulary")
    with Server(shop, "--vocabulary", tmp_path / "vocabulary", INGEST_ASSETS_SERVE_TOKEN="secret") as server:
        body = {"customer_id": 7, "items": [9, 404]}
        statuses = [
            server.ask("/v1/ranking", body, JSON | {"Authorization": token})[0]
            for token in ("", "Bearer wrong", "secret")
        ]
        assert (statuses, server.ask("/metrics")[0], server.ask("/health")[0]) == ([401] * 3, 401, 200)
        answer = server.ask("/v1/ranking", body, JSON | {"Authorization": "Bearer secret", "Host": "shop.example"})[1]
        assert (answer["actions"], answer["item_id"]) == ([3], [2, 1])
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0


def test_forget_erases_live_actions_and_old_ones_are_dropped(shop):
    def is_on_disk():
        return any(str(SECRET_CUSTOMER).encode() in file.read_bytes() for file in (shop.home.state / "live").iterdir())

    with Server(shop) as server:
        earlier = {"customer_id": SECRET_CUSTOMER, "item_id": 1, "action": "cart", "action_time": YESTERDAY}
        assert server.post(earlier, (7, 2)) == 200
        assert (server.ranking(7)["seen_all"], server.ranking(SECRET_CUSTOMER)["actions"], is_on_disk()) == (
            [3],
            [1],
            True,
        )
        shop.forget(SECRET_CUSTOMER)
        assert server.post(earlier) == 200
        assert (server.ranking(7)["seen_all"], server.ranking(SECRET_CUSTOMER)["actions"], is_on_disk()) == (
            [2],
            [],
            False,
        )
        assert server.ranking(7)["actions"] == [2, 1]
        shop.configure(**SETTINGS, live_hours=1e-6)
        shop.load()
        assert server.ranking(7)["actions"] == [1]
    assert str(SECRET_CUSTOMER) not in server.log.read_text()


@pytest.mark.parametrize(
    "limit",
    [
        "from ingest_assets.storage import live; live.MOST_BYTES = 200_000",
        "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (400_000,) * 2)",
    ],
    ids=["its own limit", "a full disk"],
)
def test_a_full_store_fails_the_post_whole_and_goes_on_serving(shop, limit):
    with Server(shop, prelude=limit) as server:
        statuses = [server.post(*((8, 500 * post + item) for item in range(500))) for post in range(10)]
        assert set(statuses) == {200, 507}
        assert len(server.ranking(8)["actions"]) == 500 * statuses.count(200)


def test_a_flood_gets_429_past_the_limit_and_holds_up_no_ranking(shop):
    slow = "import time; from ingest_assets.serving import app, service; app.MOST_WAITING = 2; "
    slow += "service.Service.add = lambda *_: time.sleep(1) or {}"
    with Server(shop, prelude=slow) as server, ThreadPoolExecutor(6) as pool:
        statuses = pool.map(server.post, [(7, 2)] * 6)
        assert server.ranking(7)["actions"] == [1]
        assert set(statuses) == {200, 429}


def test_with_no_commit_it_says_so_and_serves_the_first(tmp_path):
    (shop := Shop(tmp_path / "home")).configure()
    with Server(shop) as server:
        assert (server.ask("/health")[0], server.post((7, 1))) == (503, 503)
        shop.load()
        server.catch_up()
        assert server.ranking(7)["actions"] == []


@pytest.mark.slow
def test_two_workers_under_load_through_runs_an_erasure_an_edit_and_a_kill(shop):
    server, numbers, acknowledged, is_killed = Server(shop, "--workers", "2"), itertools.count(10), [], Event()

    def keep_asking(customer):
        try:
            while not time.sleep(0.02):
                item = next(numbers)
                assert server.post((customer, item)) == 200
                acknowledged.append((customer, item))
                assert server.ranking(customer)["actions"][0] == item
        except Exception:
            if not is_killed.is_set():
                raise

    with ThreadPoolExecutor(3) as pool, server:
        clients = pool.map(keep_asking, [7, 8, 9])
        shop.put_events("events/b.csv", f"{YESTERDAY},view,2,101")
        shop.load()
        shop.forget(100)
        (shop.root / "ingest.toml").write_text("cutoff = [")
        time.sleep(0.5)
        shop.configure(**SETTINGS, history_fields=["price"])
        shop.load()
        server.catch_up()
        is_killed.set()
    list(clients)
    with server:
        served = {(customer, item) for customer in (7, 8, 9) for item in server.ranking(customer)["actions"]}
        assert len(acknowledged) > 20 and served >= set(acknowledged)
        workers = psutil.Process(server.process.pid).children()
        server.process.kill()
        eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers))
    with server:
        server.process.terminate()
        assert server.process.wait(60) == 0
