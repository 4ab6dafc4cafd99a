"""Cases from laboratories' tables: sparse ones are interpolated, and full screens are looked up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from measured import DATA
from problem import choice, real

from interpolation import METHODS, Encoder, Interpolated
from landscape import Array, Case, Landscape, staged

# Shares of the span. A screen's measurements carry their own noise.
NOISES = (0.0, 0.01, 0.03, 0.03)
CRYSTALS = {"clear_solution": 1, "fine_powder": 2, "small_crystallites": 3, "large_crystallites": 4}


@dataclass(frozen=True)
class Table:
    """Its last column, or the last of `columns`, is the outcome."""

    file: str
    is_maximized: bool = False
    is_mixture: bool = False
    columns: list[Any] | None = None
    reading: dict[str, Any] = field(default_factory=dict)  # options of `read_csv`

    def read(self) -> tuple[Any, Array]:
        """The settings and their losses."""
        frame = pd.read_csv(DATA / self.file, **self.reading)
        frame = frame[self.columns or frame.columns]
        outcomes = frame.iloc[:, -1].to_numpy(float)
        return frame.iloc[:, :-1], -outcomes if self.is_maximized else outcomes


def more(name: str, **options: Any) -> Table:
    return Table(f"olympus/more/{name}.csv", **options)


LIQUIDS = ["src_flow", "dst_flow", "airgap", "post_airgap", "src_equib", "dst_equib", "error"]
DEVELOPMENT_TABLES = {
    "fullerenes": Table("olympus_fullerenes.csv", is_maximized=True, reading={"header": None}),
    "benzamide": Table(
        "baumgartner_benzamide.csv",
        is_maximized=True,
        columns=["catalyst", "base", "base_equivalents", "temperature", "t_res", "yld"],
        reading={"skiprows": [1], "converters": {"yld": lambda cell: 0.9 if cell == "≥90%" else float(cell)}},
    ),
    "crystals": more(
        "vapdiff_crystal",
        is_maximized=True,
        columns=["solvent", "organic_molarity", "inorganic_molarity", "acid_molarity", "crystal_score"],
        reading={"converters": {"crystal_score": CRYSTALS.get}},
    ),
    # Its first row numbers the columns.
    "dichloroethane": more("liquid_dce", reading={"skiprows": [1]}),
    "oer-3496": more("oer_plate_3496", is_mixture=True),
    "oer-4098": more("oer_plate_4098", is_mixture=True),
    "pce10": more("photo_pce10", is_mixture=True),
}
# The race's own tables are here too, since nothing may be fitted to them.
TEST_TABLES = {
    "toluene": more("liquid_toluene", columns=LIQUIDS),
    "oer-3851": more("oer_plate_3851", is_mixture=True),
    "wf3": more("photo_wf3", is_mixture=True),
    "thin-film": more("thin_film", is_mixture=True),
    "suzuki": Table("olympus/suzuki.csv", is_maximized=True),
    "suzuki-i": Table("olympus/suzuki_i.csv", is_maximized=True),
    "suzuki-ii": Table("olympus/suzuki_ii.csv", is_maximized=True),
    "snar": Table("olympus/snar.csv"),
    "barrel": Table("olympus/crossed_barrel.csv", is_maximized=True),
    "hplc": Table("olympus/hplc.csv", is_maximized=True),
    "colours": Table("olympus/colors_n9.csv"),
}


def coded(settings: Any, is_screen: bool) -> tuple[dict[str, Any], Array]:
    """The space that a frame of settings covers, and its rows."""
    space, columns = {}, []
    for axis, (_, column) in enumerate(settings.items()):
        is_numeric = pd.api.types.is_numeric_dtype(column)
        if is_numeric and not is_screen:
            space[f"x{axis}"] = real(float(column.min()), float(column.max()))
            columns.append(column.to_numpy(float))
        else:
            indices, levels = pd.factorize(column, sort=True)
            names = levels.tolist() if is_numeric else [f"level{index}" for index in range(len(levels))]
            space[f"x{axis}"] = choice(names, ordered=is_numeric)
            columns.append(indices)
    return space, np.column_stack(columns).astype(float)


def interpolated(tables: dict[str, Table], boxes: int, rng: np.random.Generator) -> Iterator[Case]:
    """Each table by each method, `boxes` times. One in three keeps the experimenters' own ranges."""
    for name, table in tables.items():
        settings, losses = table.read()
        space, rows = coded(settings, is_screen=False)
        levels = [len(spec.get("values", [])) for spec in space.values()]
        encoder = Encoder(rows.min(axis=0), rows.max(axis=0), levels, table.is_mixture)
        for turn, method in enumerate(METHODS):
            whole = Landscape(space, Interpolated(method, encoder, rows, losses))
            for box in range(boxes):
                landscape = whole if (box + turn) % 3 == 2 else whole.boxed(rng)
                yield staged(f"tables/{name}-{method}-{box}", landscape, rng, NOISES)


@dataclass(frozen=True)
class Lookup:
    grid: Array

    def __call__(self, rows: Array) -> Array:
        return np.asarray(self.grid[tuple(rows.astype(int).T)])


def screen(settings: Any, losses: Array) -> Landscape:
    space, rows = coded(settings, is_screen=True)
    grid = np.full([len(spec["values"]) for spec in space.values()], np.nan)
    grid[tuple(rows.astype(int).T)] = losses
    return Landscape(space, Lookup(grid))


def split(table: Table, by: list[str]) -> list[Landscape]:
    """A screen for each combination of the columns `by`."""
    settings, losses = table.read()
    return [screen(part.drop(columns=by), losses[part.index]) for _, part in settings.groupby(by)]


def couplings() -> list[Landscape]:
    """Twelve pairs of substrates. The boronic acid with the bromide and the chloride, 0 and 3, are the race's."""
    columns = [f"{part}_SMILES" for part in ("Electrophile", "Nucleophile", "Ligand", "Base", "Solvent")]
    return split(Table("perera_suzuki_edbo.csv", is_maximized=True, columns=[*columns, "yield"]), columns[:2])


def photovoltaics(rng: np.random.Generator) -> Landscape:
    """A random part of the table, since the whole has far more levels than a budget has experiments."""
    settings, losses = more("mmli_opv", is_maximized=True).read()
    is_kept = np.ones(len(losses), bool)
    for _, column in settings.items():
        is_kept &= column.isin(rng.choice(column.unique(), rng.integers(8, 20), replace=False))
    return screen(settings[is_kept], losses[is_kept])


def development(rng: np.random.Generator) -> Iterator[Case]:
    yield from interpolated(DEVELOPMENT_TABLES, 5, rng)
    for index, landscape in enumerate(couplings()):
        for repeat in range(3 if index % 3 else 0):
            yield staged(f"screens/coupling-{index}-{repeat}", landscape, rng, (0.0,))
    for index in range(12):
        yield staged(f"screens/photovoltaics-{index}", photovoltaics(rng), rng, (0.0,))


def test(rng: np.random.Generator) -> Iterator[Case]:
    yield from interpolated(TEST_TABLES, 1, rng)
    for index, landscape in list(enumerate(couplings()))[::3]:
        yield staged(f"screens/coupling-{index}", landscape, rng, (0.0,))
    factors = ["base", "ligand", "solvent", "concentration", "temperature", "yield"]
    arylation = Table("edboplus_arylation_yield_cost.csv", is_maximized=True, columns=factors)
    for index, landscape in enumerate(split(arylation, ["base"])):
        yield staged(f"screens/arylation-{index}", landscape, rng, (0.0,))
