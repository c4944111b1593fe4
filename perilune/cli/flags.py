"""A scenario's options as a command's flags."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer
from pydantic import BaseModel


def flags_from(model: type[BaseModel]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's `**flags` with one flag for each field. Values arrive as text, or None if not given."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        for name, field in model.model_fields.items():
            switch = field.annotation is bool
            default = "" if switch or field.default is None else f" Default: {field.default}."
            kind: Any = bool | None if switch else str | None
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
