"""The main job, with real workers on Apache Kafka."""

import json

import pytest
from confluent_kafka import Consumer, TopicPartition

from stream.monitor.refit import WARM_UP_ROWS
from tests.support.command import refusal, run_here
from tests.support.kafka import unique
from tests.support.payments import ODD, deal, model_file, payments, write_events
from tests.support.registry import Registry
from tests.support.workers import Monitor, Worker

VERSION = "oddwatch_model_version"


def committed(monitor, partitions):
    settings = {"bootstrap.servers": monitor.kafka.address, "group.id": monitor.topics.group}
    with Consumer(settings) as consumer:
        asked = [TopicPartition(monitor.topic, partition) for partition in range(partitions)]
        return [found.offset for found in consumer.committed(asked, timeout=30)]


def test_two_workers_learn_a_lasting_shift_once(kafka, tmp_path):
    topic = kafka.create_topic(unique("shift"), 6)
    with Monitor(kafka, topic, "--model", model_file(tmp_path), "--refit-after", "5m") as monitor:
        workers = [monitor.start(), monitor.start()]
        for worker in workers:
            worker.wait(lambda w=worker: w.get("/metrics")[1].count("\noddwatch_lag") == 3)

        deal(kafka, topic, payments(0, 6000) + payments(6000, 9000, surcharge=150), 6)
        for worker in workers:
            worker.wait(lambda w=worker: w.metric(VERSION) == 2)
        deal(kafka, topic, payments(15_000, 9000, surcharge=150), 6)
        workers[0].wait(lambda: monitor.caught_up(24_000))
        assert sum(worker.metric("oddwatch_events_total") for worker in workers) == 24_000

        assert [worker.stop() for worker in workers] == [0, 0]
        assert committed(monitor, 6) == [4000] * 6
        restarted = monitor.start().ready()
        assert restarted.metric(VERSION) == 2
        assert "oddwatch models push" in restarted.log
        deal(kafka, topic, payments(24_000, 3000, surcharge=150), 6)
        restarted.wait(lambda: monitor.caught_up(27_000))
        assert restarted.metric("oddwatch_events_total") == 3000

        changes = [alert["type"] for alert in monitor.alerts() if alert["type"] != "novelty"]
        assert sorted(changes) == ["drift", "drift_resolved", "refit"]
        windows = monitor.windows()
        assert [window["events"] for window in windows] == [1000] * 26
        assert monitor.counted() == 27_000
        assert 0.003 < sum(window["novel"] for window in windows[-10:]) / 10_000 < 0.02


@pytest.mark.parametrize("options", [("--refit-after", "4m"), ("--window", "700")])
def test_a_backtest_predicts_production(kafka, tmp_path, options):
    events = payments(0, 3000) + payments(3000, 12_000, 150) + payments(15_000, 12_000, 320)
    options = ("--model", model_file(tmp_path), *options)
    file = write_events(tmp_path / "events.jsonl", events)
    backtest = run_here("replay", file, *options, "--windows-out", tmp_path / "windows")
    predicted = [json.loads(line) for line in backtest.stdout.splitlines()]
    windows = [json.loads(line) for line in (tmp_path / "windows").read_text().splitlines()]

    topic = kafka.create_topic(unique("parity"))
    assert run_here("send", file, "--broker", kafka.address, "--topic", topic).returncode == 0
    with Monitor(kafka, topic, *options) as monitor:
        monitor.start().wait(lambda: monitor.caught_up(len(events)), 180)
        alerts = monitor.alerts()
        assert monitor.windows() == windows[:-1]

    def flagged(alerts, place):
        novel = (alert for alert in alerts if alert["type"] == "novelty")
        return [(a["origin"][place], a["model"], a["score"], a["reasons"]) for a in novel]

    def changes(alerts):
        return [(a["type"], a["model"], a["summary"]) for a in alerts if a["type"] != "novelty"]

    assert flagged(alerts, "offset") == flagged(predicted, "row")
    assert changes(alerts) == changes(predicted)
    assert [kind for kind, _, _ in changes(alerts)].count("refit") == 2


def test_a_monitor_with_no_model_warms_up_and_keeps_its_settings(kafka):
    topic = kafka.create_topic(unique("warm"), 3)
    options = ("--time", "time", "--ignore", "email", "--keep", "payment_id", "--detector", "gmm")
    events = [event | {"email": f"u{n}@example.org"} for n, event in enumerate(payments(0, 4000))]
    with Monitor(kafka, topic) as monitor:
        kafka.produce(topic, events[: WARM_UP_ROWS // 2], partition=0)
        worker = monitor.start(*options)
        worker.wait(lambda: "A first model needs" in worker.get("/")[1])
        kafka.produce(topic, events[WARM_UP_ROWS // 2 :], partition=0)
        worker.scored(4000)
        first = monitor.history().stored[1].version
        assert (first.cause, first.provisional) == ("warm-up", True)
        assert (
            json.loads(run_here("models", "show", "--json", *monitor.target).stdout)["detector"]
            == "gmm"
        )
        worker.wait(lambda: len(monitor.windows()) == 3)  # Two idle partitions hold nothing open.

        odd = payments(4000, 1)[0] | ODD | {"email": "ann@example.org", "payment_id": "odd"}
        for key in ("ann@example.org", '{"to":"ann@example.org"}', '{"shop":7}', b"\xff"):
            kafka.produce(topic, [odd], partition=0, key=key)
        worker.scored(4004)
        found = [
            alert for alert in monitor.alerts("novelty") if alert["kept"]["payment_id"] == "odd"
        ]
        assert [alert["key"] for alert in found] == [None, None, '{"shop":7}', "\ufffd"]
        for output in (monitor.topics.alerts, monitor.topics.summaries, monitor.topics.state):
            assert not any(b"example.org" in message.value() for message in kafka.messages(output))

        with Worker(*monitor.target, "--window", "5m") as other:
            assert other.process.wait(60) == 2
            assert "runs with --window 1m, not 5m" in other.log
            assert "--change-settings" in other.log
        successor = monitor.start("--window", "2m", "--change-settings")
        assert worker.process.wait(60) == 2
        assert "settings were changed" in worker.log
        kafka.produce(topic, payments(4001, 5000), partition=0)
        successor.wait(lambda: monitor.caught_up(9004))
        assert "--ignore email" in successor.log
        # The idle partitions hold the new windows open for a few seconds.
        successor.wait(lambda: (last := monitor.windows()[-1])["end"] - last["start"] == 120)
        successor.wait(lambda: monitor.counted() == 9004)


def test_models_are_steered_on_a_live_monitor(kafka, tmp_path):
    topic, model = kafka.create_topic(unique("steer")), model_file(tmp_path)
    kafka.produce(topic, payments(0, 2000) + payments(2000, 7000, 150))
    with Monitor(
        kafka, topic, "--model", model, "--refit", "ask", "--refit-after", "5m"
    ) as monitor:

        def models(*arguments):
            return run_here("models", *arguments, *monitor.target)

        def states():
            return [version["state"] for version in json.loads(models("list", "--json").stdout)]

        def becomes(version):
            worker.wait(lambda: worker.metric(VERSION) == version)
            worker.wait(lambda: monitor.progress().epoch == monitor.history().epoch)

        worker = monitor.start()
        worker.wait(lambda: monitor.caught_up(9000))
        assert (states(), len(monitor.alerts("refit_held"))) == (["live", "held"], 1)
        assert "never live" in refusal(models("rollback", 2))
        assert "no version 9" in refusal(models("show", 9))

        assert "Version 2 is live" in models("approve").stderr
        becomes(2)
        assert "drift" in models("list").stdout
        assert models("show", "-o", tmp_path / "pulled").returncode == 0

        models("rollback")
        becomes(1)
        kafka.produce(topic, payments(9000, 8000, 150))
        worker.wait(lambda: monitor.caught_up(17_000))
        assert states()[:2] == ["live", "retired"]

        pushed = len(states()) + 2
        assert f"held as version {pushed - 1}" in models("refit").stderr
        worker.wait(lambda: worker.metric("oddwatch_held_models") > 0)
        assert "not waiting" in refusal(models("reject", 1))
        assert f"Version {pushed - 1} is rejected" in models("reject").stderr
        worker.wait(lambda: worker.metric("oddwatch_held_models") == 0)
        assert states()[-1] == "rejected"
        assert "No candidate is held" in refusal(models("approve"))
        models("pin")
        assert states()[0] == "pinned"
        assert "pinned" in refusal(models("refit"))
        models("pin", "--off")
        models("push", tmp_path / "pulled")
        becomes(pushed)
        assert monitor.history().stored[pushed].version.parent == 1


def test_row_count_windows_mix_the_partitions_of_a_backlog(kafka, tmp_path):
    topic, events = kafka.create_topic(unique("rows"), 3), payments(0, 9000)
    for partition, method in enumerate(("card", "wallet")):  # Keyed by method, so of unlike size.
        kafka.produce(topic, [e for e in events if e["method"] == method], partition=partition)
    kafka.produce(topic, [e for e in events if e["method"] == "transfer"], partition=2)
    with Monitor(kafka, topic, "--model", model_file(tmp_path), "--window", "900") as monitor:
        monitor.start().wait(lambda: monitor.caught_up(9000))
        assert monitor.counted() == 9000
        assert monitor.alerts("drift") == []
        assert max(window["fields"]["method"]["psi"] for window in monitor.windows()) < 0.05


def test_a_new_monitor_can_start_at_the_end(kafka, tmp_path):
    topic = kafka.create_topic(unique("latest"))
    kafka.produce(topic, payments(0, 500))
    with Monitor(kafka, topic, "--model", model_file(tmp_path), "--from", "latest") as monitor:
        worker = monitor.start("--log-format", "json").ready()
        kafka.produce(topic, payments(500, 30))
        worker.wait(lambda: monitor.caught_up(530))
        assert monitor.counted() == 30
        assert all(json.loads(line)["level"] == "info" for line in worker.log.splitlines())


def test_a_worker_without_the_monitors_registry_is_refused(kafka, tmp_path):
    topic = kafka.create_topic(unique("avro"))
    with Monitor(kafka, topic, "--model", model_file(tmp_path)) as monitor, Registry() as registry:
        monitor.start("--registry", registry.url).ready()
        forgetful = monitor.start()
        assert forgetful.process.wait(60) == 2
        assert "Give its URL with --registry" in forgetful.log


def test_a_later_worker_takes_the_stored_alerts_topic(kafka, tmp_path):
    topic, alerts = kafka.create_topic(unique("routed")), unique("pages")
    with Monitor(kafka, topic, "--model", model_file(tmp_path)) as monitor:
        assert monitor.start("--alerts-topic", alerts).ready().stop() == 0
        kafka.produce(topic, [payments(0, 1)[0] | ODD])
        monitor.start().scored(1)
        assert len(monitor.read(alerts)) == 1
        assert monitor.topics.alerts not in kafka.admin().list_topics(timeout=30).topics


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda e: {"sum": e["amount"], "time": e["time"]}, (), "lack 'account_age', 'amount'"),
        (lambda e: e, ("--time", "tme"), "Did you mean 'time'"),
        (lambda e: e | {"e_mail": "x"}, ("--ignore", "email"), "Did you mean 'e_mail'"),
        (lambda e: e, ("--from", "yesterday"), "Give earliest, latest, or a time"),
    ],
)
def test_a_mistake_at_first_contact_stores_nothing(kafka, tmp_path, change, options, message):
    topic = kafka.create_topic(unique("contact"))
    kafka.produce(topic, [change(event) for event in payments(0, 100)])
    target = ("--broker", kafka.address, "--topic", topic)
    with Worker(*target, "--model", model_file(tmp_path), *options) as worker:
        assert worker.process.wait(60) == 2
        (line,) = worker.log.splitlines()
    assert message in line
    assert "has no monitor" in refusal(run_here("models", "list", *target))
