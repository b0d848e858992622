import random

import pytest

from detectors.errors import InputError
from stream.kafka import registry as client
from stream.kafka.codecs import Decoder, RegistryUnavailable
from stream.kafka.connection import Connection
from tests.support.certificates import Authority
from tests.support.kafka import free_port
from tests.support.registry import Registry, avro_bytes, framed, record

PAYMENT = record("payment", amount="double")


class Clock:
    def __init__(self):
        self.now, self.while_asleep = 1000.0, lambda: None

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.while_asleep()


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(client, "time", Clock())
    return client.time


@pytest.fixture
def registry():
    with Registry() as server:
        yield server


def decoder_of(url, **settings):
    return Decoder(Connection(broker="unused", registry=url, **settings))


def causes(result):
    return [event.cause for event in result[1]]


def test_each_event_is_read_with_its_own_schema_which_is_fetched_once(registry):
    old = registry.writer(record("payment", amount="int", note="string"))
    new = registry.writer(record("payment", method=["null", "string"], amount="double"))
    typed = registry.register({"type": "object"}, "JSON")
    events = [
        {"amount": 1, "note": "a"},
        {"method": "card", "amount": 2.5},
        {"amount": 3},
        {"a": 4},
    ]
    values = [old(events[0]), new(events[1]), framed(typed, b'{"amount": 3}'), b'{"a": 4}']
    assert decoder_of(registry.url).decode(values * 50) == (events * 50, [])
    assert len(registry.requests) == 3


def test_references_are_followed_through_other_subjects(registry):
    def to(subject):
        return {"name": subject, "subject": f"shop/{subject}", "version": 1}

    registry.register(record("money", amount="double"), subject="shop/money")
    registry.register(record("line", price="money"), subject="shop/line", references=[to("money")])
    order = record("order", line="line", total="money")
    number = registry.register(order, references=[to("line"), to("money")])
    value = framed(number, avro_bytes("double", 1.0) + avro_bytes("double", 2.0))
    event = {"line": {"price": {"amount": 1.0}}, "total": {"amount": 2.0}}
    assert decoder_of(registry.url).decode([value]) == ([event], [])


def test_a_schema_id_that_spells_a_quote_hides_no_depth(registry):
    ids = [registry.register({"title": str(number)}, "JSON") for number in range(ord('"'))]
    too_deep = b'{"a":' * 40 + b"1" + b"}" * 40
    assert ord('"') in ids
    assert causes(decoder_of(registry.url).decode([framed(ord('"'), too_deep)])) == ["too_deep"]


def test_bad_framed_events_get_their_causes(registry):
    good = registry.writer(PAYMENT)({"amount": 1.0})
    typed = registry.register({"type": "object"}, "JSON")
    protobuf = registry.register('syntax = "proto3";', "PROTOBUF")
    broken = registry.register("{")
    values = [good[:-1], framed(typed, b"{"), framed(typed, b"[]"), framed(protobuf, b"\0")]
    values += [framed(broken, b""), framed(99, b""), b"\0\0", good]
    result = decoder_of(registry.url).decode(values)
    assert result[0] == [{}] * 7 + [{"amount": 1.0}]
    expected = "bad_avro bad_json not_object bad_schema bad_schema unknown_schema bad_json"
    assert causes(result) == expected.split()


@pytest.mark.parametrize(
    "outage",
    [
        (500, '{"error_code": 50001, "message": "Error in the backend data store"}'),
        (503, ""),
        (429, ""),
        (401, ""),
        (404, "<html>The proxy has no route</html>"),
        (404, '{"error_code": 404}'),
        (200, "<html>Please log in</html>"),
        (200, "{}"),
    ],
)
def test_an_outage_condemns_no_event(registry, clock, outage):
    known, new = (registry.writer(PAYMENT)({"amount": 1.0}) for _ in range(2))
    decoder = decoder_of(registry.url)
    decoder.decode([known])
    registry.outage = outage
    assert decoder.decode([known]) == ([{"amount": 1.0}], [])
    for _ in range(50):
        with pytest.raises(RegistryUnavailable, match="--registry"):
            decoder.decode([known, new])
    assert len(registry.requests) == 2
    registry.outage = None
    clock.sleep(2)
    assert decoder.decode([known, new]) == ([{"amount": 1.0}] * 2, [])


def test_a_schema_that_reaches_the_replica_late_is_waited_for(registry, clock):
    clock.while_asleep = lambda: registry.register(PAYMENT)
    assert causes(decoder_of(registry.url).decode([framed(1, bytes(8))])) == []


def test_an_unknown_id_is_asked_for_rarely_but_not_given_up(registry, clock):
    decoder, values = decoder_of(registry.url), [framed(1, bytes(8))] * 100
    for _ in range(10):
        assert causes(decoder.decode(values)) == ["unknown_schema"] * 100
    assert len(registry.requests) == 2
    registry.register(PAYMENT)
    clock.sleep(client.UNKNOWN_FOR + 1)
    assert causes(decoder.decode(values)) == []


def test_a_missing_reference_is_not_held_against_a_schema_for_ever(registry, clock):
    money = {"name": "money", "subject": "money", "version": 1}
    value = framed(registry.register(record("order", total="money"), references=[money]), bytes(8))
    decoder = decoder_of(registry.url)
    assert causes(decoder.decode([value])) == ["unknown_schema"]
    registry.register(record("money", amount="double"), subject="money")
    clock.sleep(client.UNKNOWN_FOR + 1)
    assert decoder.decode([value]) == ([{"total": {"amount": 0.0}}], [])


def test_a_flood_of_random_ids_neither_stalls_nor_hammers(registry, clock):
    good = registry.writer(PAYMENT)({"amount": 1.0})
    junk = [framed(n, b"") for n in random.Random(0).sample(range(2**24, 2**32), 5000)]
    decoder = decoder_of(registry.url)
    assert len(causes(decoder.decode(junk))) == 5000
    assert len(registry.requests) < 25
    with pytest.raises(RegistryUnavailable, match="paced"):
        decoder.decode([good])
    clock.sleep(1)
    assert decoder.decode([good]) == ([{"amount": 1.0}], [])


def test_a_batch_of_many_plausible_unknown_ids_is_paced_and_ends(registry, clock):
    values = [framed(number, b"") for number in range(2, 402)]
    values.append(registry.writer(PAYMENT)({"amount": 1.0}))
    decoder, started, result = decoder_of(registry.url), clock.now, None
    while result is None and clock.now < started + 100:
        try:
            result = decoder.decode(values)
        except RegistryUnavailable:
            clock.sleep(2)
    assert causes(result) == ["unknown_schema"] * 400
    assert len(registry.requests) <= client.MISSES_A_SECOND * (clock.now - started + 1)


def test_first_contact_names_the_setting(tmp_path):
    authority = Authority(tmp_path, "authority")
    with Registry("user:hunter2", authority.bundle("registry")) as registry:
        avro = registry.writer(PAYMENT)({"amount": 1.0})
        protobuf = framed(registry.register("", "PROTOBUF"), b"")
        right = {"url": registry.url, "tls_ca": str(authority.path)}
        right |= {"registry_username": "user", "registry_password": "hunter2"}
        assert decoder_of(**right).decode([avro]) == ([{"amount": 1.0}], [])
        for wrong, value, message in [
            ({"registry_password": "hunter3"}, avro, "ODDWATCH_REGISTRY_PASSWORD"),
            ({"tls_ca": None}, avro, "untrusted certificate.*--tls-ca"),
            ({"url": f"http://127.0.0.1:{free_port()}"}, avro, "does not answer.*--registry"),
            ({"url": registry.url + "/api"}, avro, "HTTP 404.*--registry"),
            ({}, framed(77, b""), "no schema with id 77.*--registry"),
            ({}, avro + b"more", "do not match.*--registry"),
            ({}, protobuf, "PROTOBUF"),
        ]:
            with pytest.raises(InputError, match=message) as refusal:
                decoder_of(**right | wrong).diagnose([value])
            assert "hunter" not in str(refusal.value)
