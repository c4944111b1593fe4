"""Running studies.

- `sweep` runs a link at each point until its errors suffice, and returns a `Curve`.
- `evaluate` does the same for picture quality, with the conventional baselines; `gains` compares its schemes in pairs.
- `land` does the same for lunar landings, and `find_sites` for the search for a landing site.
- `load` reads a curve back from a run's folder or a CSV file; `plot` overlays curves.
- `Interrupted` carries what a sweep had finished when Ctrl-C stopped it.

The command line is `perilune.cli`. `__init__.pyi` lists the names; each is imported on first use.
"""

from _perilune_imports import lazy_room

__getattr__, __dir__, __all__ = lazy_room(__name__, __file__)
