"""`oddwatch models`."""

import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from detectors.errors import InputError
from oddwatch.cli.connection_options import connection_options
from oddwatch.cli.console import print_table, progress, say
from oddwatch.cli.topic_options import name_option, topic_option

if TYPE_CHECKING:
    from stream.kafka.connection import Connection
    from stream.kafka.steering import Steering
    from stream.monitor.history import History
    from stream.monitor.version import Version

_number = click.argument("version", type=int, required=False)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group("models")
def command() -> None:
    """List, approve, pin or roll back a monitor's models. Workers follow within a second."""


def _on_monitor(action: Callable[..., None]) -> Any:
    """Gives the command `monitor`."""

    @functools.wraps(action)
    def steered(connection: "Connection", topic: str | None, name: str | None, **rest: Any) -> None:
        from stream.kafka.steering import Steering

        if not (monitor := name or topic):
            raise InputError("No monitor is named. Give --topic TOPIC, or its --name.")
        action(Steering(connection, monitor), **rest)

    return topic_option(name_option(connection_options(steered)))


@command.command("list")
@_json
@_on_monitor
def list_versions(monitor: "Steering", as_json: bool) -> None:
    """Every version, with its state, cause, parent and period."""
    records = [
        _record(stored.version, monitor.history) for stored in monitor.history.stored.values()
    ]
    if as_json:
        print(json.dumps(records))
        return
    columns = ("version", "state", "cause", "parent", "rows", "from", "to", "created")
    print_table(columns, [[record[name] or "-" for name in columns] for record in records])


@command.command()
@_number
@click.option("-o", "--output", metavar="MODEL", help="Also save it as a model file.")
@_json
@_on_monitor
def show(monitor: "Steering", version: int | None, output: str | None, as_json: bool) -> None:
    """One version in full: the live one, unless VERSION is given."""
    from stream.monitor.choices import describe

    found = monitor.version(version)
    reference = monitor.reference(found.number)
    record: dict[str, Any] = _record(found, monitor.history) | {
        "detector": ", ".join(member.name for member in reference.recipe.members),
        "false_alarm_rate": reference.recipe.false_alarm_rate,
        "fields": {field.name: field.kind for field in reference.schema.fields},
        "monitor_settings": describe(monitor.setup.settings),
    }
    if output:
        reference.save(output)
    if as_json:
        print(json.dumps(record))
        return
    record["fields"] = ", ".join(f"{name} ({kind})" for name, kind in record["fields"].items())
    first, *rest = ([name, value] for name, value in record.items() if value)
    print_table(first, rest)


@command.command()
@click.argument("model", type=click.Path(dir_okay=False))
@_on_monitor
def push(monitor: "Steering", model: str) -> None:
    """Make the model file MODEL the live version."""
    from detectors.reference import Reference

    say(f"Version {monitor.push(Reference.load(model)).number} is live.")


@command.command()
@_on_monitor
def refit(monitor: "Steering") -> None:
    """Refit on recent events now, with the usual checks, and wait for the outcome."""
    with progress("Refitting"):
        outcome = monitor.refit()
    say(outcome)


@command.command()
@_number
@_on_monitor
def approve(monitor: "Steering", version: int | None) -> None:
    """Make a held candidate live: the newest, unless VERSION is given."""
    say(f"Version {monitor.approve(version).number} is live.")


@command.command()
@_number
@_on_monitor
def reject(monitor: "Steering", version: int | None) -> None:
    """Stop waiting for approval of the held candidates: all of them, unless VERSION is given."""
    for number in monitor.reject(version):
        say(f"Version {number} is rejected.")


@command.command()
@_number
@_on_monitor
def rollback(monitor: "Steering", version: int | None) -> None:
    """Go back to the live version's parent, or to VERSION."""
    say(f"Version {monitor.rollback(version).number} is live.")


@command.command()
@_number
@click.option("--off", is_flag=True, help="Allow refits again.")
@_on_monitor
def pin(monitor: "Steering", version: int | None, off: bool) -> None:
    """Stop refits, and stay on the live version, or on VERSION. Drift is still reported."""
    if version not in (None, monitor.history.live):
        monitor.rollback(version)
    number = monitor.pin(not off).number
    say(f"Version {number} is no longer pinned." if off else f"Version {number} is pinned.")


def _record(version: "Version", history: "History") -> dict[str, Any]:
    from stream.monitor.alerts import iso_time

    if version.number == history.live:
        state = "pinned" if history.pinned else "live"
    elif version.number in history.lives:
        state = "retired"
    else:
        state = "rejected" if version.number in history.rejected else "held"
    start, end = map(iso_time, version.period) if version.period else (None, None)
    return {
        "version": version.number,
        "state": state,
        "cause": version.cause,
        "parent": version.parent,
        "rows": version.rows,
        "from": start,
        "to": end,
        "created": iso_time(version.created),
        "provisional": version.provisional,
        "note": version.note,
    }
