"""The commands and their flags, made from the tool declarations."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from geotraj.cli import actions
from geotraj.cli.console import flag
from geotraj.core.version import __version__
from geotraj.io.formats import OUTPUTS
from geotraj.tools.catalogue import GROUPS, TOOLS
from geotraj.tools.model import Kind, Layer, Option, Tool
from geotraj.tools.options import BUILDING, READING

_TYPES = {Kind.DISTANCE: float, Kind.NUMBER: float, Kind.COUNT: int}
_METAVARS = {
    Kind.DISTANCE: "METRES",
    Kind.NUMBER: "NUMBER",
    Kind.COUNT: "N",
    Kind.COLUMN: "COLUMN",
    Kind.NUMERIC_COLUMNS: "A,B,...",
    Kind.RULE: "RULE",
    Kind.PAIRS: "PAIRS",
    Kind.TIME: "TIME",
    Kind.BOX: "W,S,E,N",
}
_SECTIONS = {
    **{option.name: "Making tracks of fixes" for option in BUILDING},
    **{option.name: "Reading the input" for option in READING},
}


class _Command(click.Command):
    """A command whose help lists its own options apart from those that all share."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(_SECTIONS.get(str(parameter.name), "Options"), []).append(
                    record
                )
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)


class _Group(click.Group):
    """A group whose help lists its commands by area, as declared."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        areas = {"Start here": ["demo"]}
        areas |= {title: [tool.command for tool in tools] for title, tools in GROUPS.items()}
        width = max(map(len, self.commands))
        for title, names in areas.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), self.commands[n].get_short_help_str(99)) for n in names]
                )


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  geotraj {line}" for line in lines)


@click.group(
    cls=_Group,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=_examples("demo", f"routes {TOOLS['routes'].examples[0]}", "routes --help"),
)
@click.version_option(__version__, prog_name="geotraj")
def geotraj() -> None:
    """Find the predominant routes in ship, flight, vehicle and animal tracks."""


@geotraj.command(epilog=_examples("demo", "demo -o somewhere/ferries.gpkg"))
@click.option(
    "-o",
    "--output",
    type=Path,
    default="demo/routes.gpkg",
    show_default=True,
    metavar="FILE",
    help="Where to write the layers. The picture goes beside it.",
)
def demo(output: Path) -> None:
    """Mine a generated ferry network, and write its routes, lanes and a picture."""
    actions.demo(output)


def metres(text: str | float) -> float | None:
    """A distance, or None for auto."""
    return None if text == "auto" else float(text)


def _option(option: Option) -> click.Option:
    unit = "" if option.kind is Kind.DISTANCE else option.unit
    settings: dict[str, Any] = (
        {"required": True} if option.required else {"default": option.default}
    )
    kind: Any = click.Choice(option.choices) if option.choices else _TYPES.get(option.kind, str)
    return click.Option(
        [flag(option.name)],
        type=metres if option.kind is Kind.DISTANCE and not option.required else kind,
        metavar=_METAVARS.get(option.kind),
        help=f"{option.help} ({unit})" if unit else option.help,
        show_default=True,
        **settings,
    )


def _file(layer: Layer, option: Option | None) -> click.Option:
    """The flag for an input. It also takes the values of an option that has the same name."""
    metavar, about = "FILE", layer.help
    if option:
        metavar = "|".join([*(option.choices or [_METAVARS[option.kind]]), metavar])
        about = f"{option.help} FILE: {layer.help}"
    return click.Option([flag(layer.name)], required=layer.required, metavar=metavar, help=about)


def _switch(layer: Layer) -> click.Option:
    return click.Option(
        [flag(layer.name)],
        type=click.Choice(["on", "off"]),
        default=layer.switch,
        show_default=True,
        help=f"Whether to write the layer {layer.name}.",
    )


def _command(tool: Tool) -> click.Command:
    written = " ".join(
        f"{layer.name}: {layer.help}" if len(tool.outputs) > 1 else layer.help
        for layer in tool.outputs
    )
    output_help = f"The file to write: {', '.join(OUTPUTS)}."
    if len(tool.outputs) > 1:
        output_help += " A format of one layer gets a file for each."
    options = {option.name: option for option in (*tool.options, *READING)}
    files = [_file(layer, options.pop(layer.name, None)) for layer in tool.inputs[1:]]
    parameters: list[click.Parameter] = [
        click.Argument(["input"], nargs=-1, required=True),
        click.Option(["-o", "--output"], required=True, metavar="FILE", help=output_help),
        *files,
        *(_switch(layer) for layer in tool.outputs if layer.switch),
        *(
            click.Option([flag(extra.name)], metavar=f"FILE{extra.suffixes[0]}", help=extra.help)
            for extra in tool.extras
        ),
        *map(_option, options.values()),
    ]
    if tool.on_dask:
        about = (
            "Run on Dask: a cluster on this machine, or a running scheduler. Needs geotraj[dask]."
        )
        parameters.append(click.Option(["--dask"], metavar="local|ADDRESS", help=about))
    given = f"INPUT is one file, several, or a pattern in quotes. {tool.inputs[0].help}"
    if files:
        given += " For any input, FILE:LAYER names one layer of a GeoPackage."
    return _Command(
        tool.command,
        callback=partial(actions.run, tool),
        params=parameters,
        short_help=tool.summary,
        help="\n\n".join([f"{tool.summary} {tool.help}", given, f"Output. {written}"]),
        epilog=_examples(*(f"{tool.command} {example}" for example in tool.examples)),
    )


for _tool in TOOLS.values():
    geotraj.add_command(_command(_tool))
