"""Reading curves back, from our own files and from copies that have been through a spreadsheet."""

import csv
import math
import re
from pathlib import Path
from typing import Any

from perilune.curve import Curve
from perilune.folder import RECORD, TABLES
from perilune.record import Record

AXES = ("ebn0_db", "snr_db")
RATES = ("bler", "ber", "index_error_rate", "symbol_error_rate")
MAX_TABLE_BYTES = 10_000_000
_COUNTS = (
    "blocks",
    "block_errors",
    "bits",
    "bit_errors",
    "slots",
    "index_errors",
    "symbols",
    "symbol_errors",
    "transmissions",
    "lost",
    "episodes",
    "queries",
)
_OUTCOMES = ("perfect", "imperfect", "crash", "accuracy")
_LANDING = tuple(name + end for name in ("reward", "mean_delta") for end in ("", "_low", "_high"))
_RATES = (*sorted(RATES), *_OUTCOMES)
_FRACTIONS = (*_RATES, *(rate + end for rate in _RATES for end in ("_low", "_high")))
_TEXTS = ("scheme", "setting")
_QUALITY = tuple(name + end for name in ("psnr_db", "ms_ssim", "lost_fraction") for end in ("", "_low", "_high"))
_ON_BOARD = ("onboard_parameters", "onboard_gflops", "onboard_run_time_s")
_OF_CODEBOOKS = ("codebook_values", "search_multiplications")
_MAY_BE_EMPTY = (
    *_QUALITY[1:],
    *_LANDING,
    "touchdown_mps",
    "fuel_used_kg",
    "papr_db",
    "power",
    "parameters",
    "gflops",
    *_ON_BOARD,
    *_OF_CODEBOOKS,
    "run_time_s",
    "seconds",
)
_COLUMNS = (
    "scheme",
    "snr_db",
    "ebn0_db",
    "user",
    "share",
    "keep",
    "snr_gap_db",
    "ratio",
    "uplink_snr_db",
    "crosslink_snr_db",
    "downlink_snr_db",
    "channel_uses",
    *_COUNTS,
    *_FRACTIONS,
    "psnr_db",
    *_MAY_BE_EMPTY,
    "setting",
)
_LARGE = ("channel_uses", "parameters", "onboard_parameters", *_OF_CODEBOOKS)
_MEASURES = (*RATES, "psnr_db", "perfect", "accuracy")
_GROUPED = re.compile(r"\d{1,3}([,.' \xa0\u202f])\d{3}(\1\d{3})*")


def load(path: str | Path) -> Curve:
    """The curve in a run's folder, or in a CSV file with `ebn0_db` or `snr_db`, and `bler`, `ber` or `psnr_db`."""
    path = Path(path)
    table = next((path / name for name in TABLES if (path / name).is_file()), path)
    if not table.is_file():
        raise ValueError(f"{table} has no table, or does not exist; give a run's folder or a CSV file")
    rows = _read_table(table)
    label, axis, references = (path.resolve().name.removesuffix(".csv"), next(a for a in AXES if a in rows[0]), [])
    if table.name in TABLES and table.with_name(RECORD).exists():
        record = Record.read(table.with_name(RECORD))
        label, axis, references = (record.label, record.axis if record.axis in rows[0] else axis, record.references)
    return Curve(label, axis, sorted(rows, key=lambda row: (row.get("scheme", ""), row[axis])), references)


def _read_table(path: Path) -> list[dict[str, Any]]:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"{path} is over {MAX_TABLE_BYTES // 10**6} MB, too large for a curve")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    start, delimiter, header = _find_header(path, lines)
    wanted = {header.index(name): name for name in _COLUMNS if name in header}
    if any(header.count(name) > 1 for name in _COLUMNS):
        raise ValueError(f"{path}, line {start + 1}: a column name appears twice")
    rows = []
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if not "".join(cells).strip() or cells[0].startswith("# ") or _names(cells) == header:
                continue
            if len(cells) <= max(wanted) or "".join(cells[len(header) :]).strip():
                raise ValueError(f"it has {len(cells)} cells, and the header has {len(header)}")
            texts = _ungrouped({name: cells[index].strip() for index, name in wanted.items()})
            rows.append({name: _cell(name, text) for name, text in texts.items()})
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}, line {start + 1 + reader.line_num}: {error}") from None
    if not rows:
        raise ValueError(f"{path} has no rows below its header")
    return rows


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:100]):
        for delimiter in ",;\t|":
            names = _names(
                next(csv.reader([line[:10_000].replace("\0", "?")], delimiter=delimiter, skipinitialspace=True), [])
            )
            if set(names) & set(AXES) and set(names) & set(_MEASURES):
                return index, delimiter, names
    raise ValueError(
        f"{path} is not a UTF-8 CSV file with a column {' or '.join(AXES)} and a column {', '.join(_MEASURES)}"
    )


def _ungrouped(row: dict[str, str]) -> dict[str, str]:
    """Without the thousands' marks of large values. The row's other numbers show which mark is the decimal one."""
    decimal_comma = any("," in text for name, text in row.items() if name not in (*_LARGE, *_COUNTS, *_TEXTS))
    marks = r"[.'\s]" if decimal_comma else r"[,'\s]"
    grouped = re.compile(rf"\d{{1,3}}({marks}\d{{3}})+([.,]\d+)?")
    return row | {name: re.sub(marks, "", row[name]) for name in _LARGE if grouped.fullmatch(row.get(name, ""))}


def _cell(name: str, text: str) -> Any:
    if name == "keep" and text.isalpha():
        return text  # a rule
    if name in _TEXTS or (name in _MAY_BE_EMPTY and not text):
        return text if name in _TEXTS else math.nan
    # A count has no decimals, so any mark in it groups thousands.
    if name in _COUNTS and _GROUPED.fullmatch(text):
        return int(re.sub(r"\D", "", text))
    percent = name in _FRACTIONS and text.endswith("%")
    try:
        value = float(text.removesuffix("%" * percent).replace(",", ".").replace("−", "-")) / (100 if percent else 1)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{name} is {text!r:.40}, not a number")
    if name in _FRACTIONS and not 0 <= value <= 1:
        raise ValueError(f"{name} is {text}, not between 0 and 1")
    return round(value) if name in _COUNTS else value
