"""What links with several learned schemes share."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from links.latent_link import LatentLink


class SchemeLink(LatentLink):
    """`recipe` is a dataclass of the options that choose the networks. It builds their `parts`, which a link shares
    with those that `replace` makes of it."""

    schemes: Sequence[str]
    band_pixels = 2**20

    def _take(self, recipe: Any, parts: Any, size: float) -> Any:
        """`parts`, or else new ones for up to `size`."""
        self.recipe, self._built_for = recipe, size
        built = parts or recipe.build(size)
        self._parts = lambda: built  # a closure, so that Keras neither tracks a part twice nor saves an unused one
        return built

    def _load(self, pretrained: bool | str, fits: bool) -> None:
        if pretrained:
            lineage = self._parts().lineage(self.recipe)
            self._sends_untrained = pretrained == "parents" and bool(lineage.parents)
            if not lineage.load(own=fits and pretrained != "parents"):
                self._untrained = self.fingerprint

    def save_as_shipped(self, folder: str | Path) -> None:
        self._parts().lineage(self.recipe).save(folder)

    @property
    def scheme(self) -> str:  # type: ignore[override]
        return str(self.recipe.scheme)

    @property
    def scheme_names(self) -> str:  # type: ignore[override]
        return f"one of {', '.join(self.schemes)}"

    def _route(self) -> dict[str, Any]:
        """The arguments that say what a picture passes through."""
        raise NotImplementedError

    def _own_options(self) -> dict[str, Any]:
        """The others, besides the recipe's."""
        raise NotImplementedError

    def _sibling_options(self, scheme: str) -> dict[str, Any]:
        """Those of the recipe that another scheme takes from this one."""
        return {}

    def for_scheme(self, name: str) -> LatentLink:
        return self._sibling(name) if name in self.schemes and name != self.scheme else super().for_scheme(name)

    @functools.cached_property
    def _sibling(self) -> Any:
        kind: Any = type(self)
        return functools.cache(lambda name: kind(**self._route(), **self._sibling_options(name), scheme=name))

    def _stored_options(self) -> dict[str, Any]:
        common = {"built_for": self._built_for, "seed": self.seed, "name": self.name, "pretrained": False}
        return self._route() | self._own_options() | dataclasses.asdict(self.recipe) | common

    def _options(self) -> dict[str, Any]:
        return self._stored_options() | {"parts": self._parts()}

    def replace(self, **changes: Any) -> Self:
        for name, value in dataclasses.asdict(self.recipe).items():
            if changes.get(name, value) != value:
                raise ValueError(f"{name} belongs to the networks, which are for {name} {value}; make a new link")
        return super().replace(**changes)
