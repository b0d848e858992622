"""The `oddwatch` command. It loads only the subcommand that is run, so that it starts quickly."""

import io
import os
import sys
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

import click
from click.core import ParameterSource

from detectors.errors import InputError
from oddwatch import __version__
from oddwatch.cli import config
from oddwatch.cli.console import say
from oddwatch.cli.process import tune_process
from oddwatch.text import printable

SECTIONS = {
    "Start here": {
        "demo": "Run the whole pipeline on generated payments, with no Kafka.",
    },
    "Files": {
        "fit": "Fit a model on a reference period.",
        "score": "Score each row of a file against a model.",
        "replay": "Backtest a file: the alerts that a monitor would have sent.",
    },
    "Kafka": {
        "run": "Watch a topic, as one worker of a monitor.",
        "send": "Publish a file's rows as events.",
        "alerts": "Follow a monitor's alerts.",
        "models": "List, approve, pin or roll back a monitor's models.",
        "topics": "Print the topics and ACLs that a monitor needs.",
    },
    "Choosing and checking a model": {
        "evaluate": "Measure a model on labelled or planted anomalies.",
        "stability": "Find how many rows, and which period, a reference needs.",
        "review": "Write a sheet of the strangest rows, to be labelled.",
        "select": "Choose a combination of detectors.",
        "reweight": "Weight old training rows to resemble recent ones.",
    },
}
COMMANDS = [name for section in SECTIONS.values() for name in section]

USER_ERROR = 2
INTERRUPTED = 130  # 128 + SIGINT
PIPE_CLOSED = 141  # 128 + SIGPIPE


def load_command(name: str) -> click.Command:
    return import_module(f"oddwatch.cli.{name}").command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), text) for name, text in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
            _discard_output()
            sys.exit(PIPE_CLOSED)
        return result


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="oddwatch")
@click.option(
    "--config",
    "path",
    envvar="ODDWATCH_CONFIG",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Read settings from this file.  [default: oddwatch.toml, if there is one]",
)
@click.pass_context
def cli(context: click.Context, path: Path | None) -> None:
    """Novelty and drift monitoring for Kafka event streams.

    Settings come from flags, then ODDWATCH_* variables, then oddwatch.toml.
    """
    if path is None and not config.DEFAULT_PATH.exists():
        return
    path = path or config.DEFAULT_PATH
    name = str(context.invoked_subcommand)
    values = config.read_config(path)
    config.check_keys(values, map(load_command, chain([name, "run"], COMMANDS)), path)
    context.default_map = {name: config.defaults_for(load_command(name), values, path)}


def main() -> None:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(cli.main(prog_name="oddwatch", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(USER_ERROR)
    except click.ClickException as error:
        _fail(_usage_message(error))
    except InputError as error:
        _fail(str(error))
    except click.Abort:
        sys.exit(INTERRUPTED)
    except OSError as error:  # Such as a full disk.
        _discard_output()
        _fail(str(error), status=1)


def _usage_message(error: click.ClickException) -> str:
    message = " ".join(error.format_message().split())
    context, option = getattr(error, "ctx", None), getattr(error, "param", None)
    if context is None:
        return message
    message += "" if message.endswith((".", "?", "?)")) else "."
    source = context.get_parameter_source(option.name) if option else None
    if option and source is ParameterSource.ENVIRONMENT:
        return f"{message} The value comes from {option.envvar}."
    if source is ParameterSource.DEFAULT_MAP:
        path = context.find_root().params["path"] or config.DEFAULT_PATH
        return f"{message} The value comes from {path}."
    return f"{message} See `{context.command_path} --help`."


def _fail(message: str, status: int = USER_ERROR) -> NoReturn:
    say("Error: " + printable(message))
    sys.exit(status)


def _discard_output() -> None:
    """Keep Python from trying once more, as it exits, to write what stdout has refused."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
