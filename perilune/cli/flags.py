"""A scenario's options as a command's flags."""

import inspect
from collections import ChainMap
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ScenarioArgument = Annotated[Path | None, typer.Argument(help="A TOML file of these options.")]


def flags_from(*models: type[BaseModel]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's `**flags` with one flag for each field of any model. Pass them through `given`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        for name, field in ChainMap(*(model.model_fields for model in models)).items():
            switch = field.annotation is bool
            default = "" if switch or field.default is None or field.is_required() else f" Default: {field.default}."
            kind: Any = bool | None if switch else list[str] | None if field.annotation is Any else str | None
            option = typer.Option(
                help=f"{field.description}{default}", metavar=None if switch else "VALUE", show_default=False
            )
            parameters.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
                )
            )
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were typed. One that takes several values may be repeated, and they add up."""
    typed = {name: value for name, value in flags.items() if value not in (None, [])}
    return {name: ",".join(value) if isinstance(value, list) else value for name, value in typed.items()}
