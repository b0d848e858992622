import csv
import gzip
import io
import json
import subprocess
from datetime import UTC, datetime

import pytest

import oddwatch
from detectors.features.limits import MAX_EVENT_BYTES
from tests.support.command import COMMAND, refusal, run_capped, run_here
from tests.support.kafka import unique
from tests.support.orders import csv_text, orders

ORDERS = orders(600)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "orders.csv").write_text(csv_text(ORDERS))
    return tmp_path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "orders.model"
    oddwatch.Reference.fit(ORDERS, time="time").save(path)
    return path


def scored(model, folder, content, *options):
    (folder / "new").write_text(content)
    result = run_here("score", model, "new", *options)
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout))), result.stderr


def test_fit_says_what_it_chose_and_gives_the_model_that_python_does(model):
    result = run_here("fit", "orders.csv", "-o", "m", "--time", "time")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert "country category 3 different values" in lines
    assert "id left out a counter: it rises with every row" in lines
    assert "600 rows, from 2024-01-01" in result.stderr
    ours, pythons = (oddwatch.Reference.load(path).score(ORDERS).score for path in ("m", model))
    assert (ours == pythons).all()


def test_fit_writes_a_report(folder):
    options = ["--report", "fit.html", "--later", "orders.csv"]
    assert run_here("fit", "orders.csv", "-o", "m", *options).returncode == 0
    assert "amount" in (folder / "fit.html").read_text()


def test_a_field_ignored_in_another_case_is_ignored_in_both():
    run_here("fit", "orders.csv", "-o", "m", "--ignore", "Country")
    schema = oddwatch.Reference.load("m").schema
    assert {"country", "Country"} <= set(schema.ignored)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("orders.csv -o m --time tme", "Did you mean 'time'?"),
        ("orders.csv -o m --type amount", "FIELD=TYPE"),
        ("orders.csv -o m --detector nn", "knn"),
        ("orders.csv -o m --false-alarm-rate 5", "such as 0.01"),
        ("orders.csv -o orders.csv", "orders.csv twice"),
        ("orders.csv -o m --later orders.csv", "Give --report too"),
        ("orders.csv -o no/m", "Can't write no/m"),
        ("orders.csv -o m --topic t", "not both"),
        ("orders.csv", "Missing option '-o'"),
        ("nothing.csv -o m", "No such file"),
        (". -o m", "Is a directory"),
        ("-o m", "nothing to fit on"),
    ],
)
def test_a_mistake_in_fit_gets_one_line_and_writes_nothing(folder, arguments, message):
    assert message in refusal(run_here("fit", *arguments.split()))
    assert [path.name for path in folder.iterdir()] == ["orders.csv"]


def test_fit_reads_a_period_of_a_topic_by_kafka_timestamp(kafka):
    topic = kafka.create_topic(unique("fit"), 2, retention_ms=-1)
    days = [datetime(2024, 3, day, tzinfo=UTC).timestamp() for day in (1, 2, 3, 4)]
    for index, day in enumerate(days):
        events = [*ORDERS[index * 150 : index * 150 + 150], b"broken"]
        kafka.produce(topic, events, partition=index % 2, timestamp=int(day * 1000))
    fit = ["fit", "-o", "m", "--broker", kafka.address, "--topic", topic]

    result = run_here(*fit, "--from", "2024-03-02", "--to", "2024-03-04T00:00Z")

    reference = oddwatch.Reference.load("m")
    assert (reference.rows, reference.period) == (300, (days[1], days[2]))
    assert "2 offsets held no readable event" in result.stderr
    assert "no events in that period" in refusal(run_here(*fit, "--from", "2025-01-01"))
    assert "is not a time" in refusal(run_here(*fit, "--to", "yesterday"))


def test_score_gives_each_row_its_exact_score_in_order(model, folder):
    fresh = orders(200, seed=1)
    fresh[7]["amount"] = 90_000
    rows, _ = scored(model, folder, csv_text(fresh), "--keep", "id,age")
    expected = oddwatch.Reference.load(model).score(fresh)
    assert list(rows[0]) == ["score", "p_value", "novel", "reasons", "id", "age"]
    assert [row["age"] for row in rows] == [str(order["age"] or "") for order in fresh]
    assert [int(row["id"]) for row in rows] == list(range(1, 201))
    assert [float(row["score"]) for row in rows] == expected.score.tolist()
    assert [row["novel"] == "1" for row in rows] == expected.novel.tolist()
    assert rows[7]["reasons"].startswith("amount 90000, expected")


def test_an_unreadable_value_flags_its_row_and_no_other(model, folder):
    clean, _ = scored(model, folder, csv_text(ORDERS[:3]))
    rows, said = scored(
        model, folder, csv_text([ORDERS[0], ORDERS[1] | {"amount": "?!"}, ORDERS[2]])
    )
    assert (rows[1]["novel"], rows[1]["reasons"][:30]) == ("1", "amount '?!', expected a number")
    assert [rows[0], rows[2]] == [clean[0], clean[2]]
    assert "1 row had a value that could not be read" in said


def test_kept_values_keep_their_spelling_and_never_run(model, folder):
    notes = ["1.10", "007", "-5", "=1+1", "@x", "a;=b", '"\x1b[2J\n']
    text = csv_text([ORDERS[0] | {"score": note} for note in notes])
    rows, _ = scored(model, folder, text, "--keep", "score")
    kept = ["1.10", "007", "-5", "'=1+1", "'@x", "a;=b", '"\\x1b[2J\\n']
    assert [row["input.score"] for row in rows] == kept


def test_a_file_that_lacks_a_field_is_refused_unless_json_left_out_a_null(model, folder):
    def without(name):
        return [{key: value for key, value in o.items() if key != name} for o in ORDERS[:3]]

    assert len(scored(model, folder, "\n".join(map(json.dumps, without("age"))))[0]) == 3
    for content in (csv_text(without("age")), json.dumps(without("amount")[0])):
        (folder / "new").write_text(content)
        assert "new lacks 'a" in refusal(run_here("score", model, "new"))
    assert "Did you mean 'id'" in refusal(run_here("score", model, "orders.csv", "--keep", "idd"))


def test_score_writes_a_file_but_never_over_its_input(model, folder):
    assert run_here("score", model, "orders.csv", "-o", "out").stdout == ""
    assert (folder / "out").read_text() == run_here("score", model, "orders.csv").stdout
    assert "twice" in refusal(run_here("score", model, "orders.csv", "-o", "./orders.csv"))


def test_a_header_alone_gives_a_header_alone(model, folder):
    assert scored(model, folder, ",".join(ORDERS[0]))[0] == []


def test_score_reads_a_pipe_and_is_quiet_when_its_reader_leaves(model):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "score", model, "-"], **pipes) as process:
        process.stdin.write(csv_text(ORDERS * 20).encode())
        process.stdin.close()
        assert process.stdout.readline() == b"score,p_value,novel,reasons\n"
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith(b"Scoring rows")] == []
    assert process.returncode == 141


PAST_LIMITS = {
    "line of over 8 MB": lambda: "a,b\n1," + "x" * 8 * MAX_EVENT_BYTES,
    "over 2,000 fields": lambda: ",".join(f"c{i}" for i in range(200_000)) + "\n" + "1," * 200_000,
    "keys of 'm'": lambda: "".join(f'{{"m": {{"k{i}": 1}}}}\n' for i in range(300_000)),
    "nests over 32 deep": lambda: '{"a":' * 100_000 + "1" + "}" * 100_000,
    "limit is 4,096": lambda: (json.dumps({"v": [0.5] * 50_000}) + "\n") * 20,
}


@pytest.mark.parametrize("message", PAST_LIMITS)
def test_a_file_past_a_limit_is_refused_within_a_cap(folder, message):
    (folder / "big").write_text(PAST_LIMITS[message]())
    assert message in refusal(run_capped("fit", "big", "-o", "m", megabytes=600, seconds=10))


def test_a_file_larger_than_the_memory_cap_is_scored(model, folder):
    header, row = csv_text([ORDERS[0] | {"note": "x" * 100_000}]).splitlines(keepends=True)
    with gzip.open(folder / "big.gz", "wt", compresslevel=1) as file:
        file.write(header)
        file.writelines([row] * 5000)
    result = run_capped("score", model, "big.gz", megabytes=450)
    assert result.stdout.count("\n") == 5001, result.stderr
