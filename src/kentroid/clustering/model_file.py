"""model.json, which docs/model-file.md describes. Later releases must read what this writes."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from kentroid.engine.errors import InputError
from kentroid.engine.metrics import METRIC_NAMES
from kentroid.kernels.arrays import Array
from kentroid.tables.categories import Categories
from kentroid.tables.cells import quoted
from kentroid.tables.features import Encoder, Feature
from kentroid.tables.limits import (
    MAX_CATEGORIES,
    MAX_CENTER_CELLS,
    MAX_COLUMNS,
    MAX_K,
    MAX_MODEL_BYTES,
    check_limit,
)
from kentroid.tables.missing import CODES
from kentroid.tables.roles import Role, RoleName
from kentroid.tables.scaling import SCALES

FORMAT = 1
_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can spell these, but they are not text


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    metric: str
    scale: str
    roles: tuple[Role, ...]
    encoder: Encoder
    scaled_centers: Array
    centers: Array  # in original units; a categorical feature has a column for each category


def dumps(model: Contents) -> str:
    features = [
        {"name": feature.name, "offset": feature.offset, "spread": feature.spread}
        | ({"categories": feature.categories.names} if feature.categories else {})
        | ({"unit": feature.unit} if feature.unit else {})
        | ({"missing": feature.missing} if feature.missing else {})
        for feature in model.encoder.features
    ]
    document = {
        "format": FORMAT,
        "metric": model.metric,
        "scale": model.scale,
        "precision": model.encoder.dtype,
        "roles": [vars(role) for role in model.roles],
        "features": features,
        "centers": model.centers.tolist(),
        "scaled_centers": model.scaled_centers.tolist(),
    }

    def spelled(value: object) -> str:
        """A list's items go one to a line, which people can read and compare."""
        if isinstance(value, list):
            items = (json.dumps(item, allow_nan=False) for item in value)
            return "[\n    " + ",\n    ".join(items) + "\n  ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'  "{key}": {spelled(v)}' for key, v in document.items()) + "\n}\n"


def read(path: Path) -> Contents:
    try:
        check_limit(path.stat().st_size, MAX_MODEL_BYTES, f"bytes for a model in {path}")
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not a Kentroid model: it is not JSON.") from None
    try:
        return _contents(document)
    except InputError as error:
        raise InputError(f"{path} is not a usable Kentroid model: {error}") from None


def _contents(document: Any) -> Contents:
    if (version := _field(document, "format", int)) != FORMAT:
        advice = " Upgrade Kentroid." if version > FORMAT else ""
        raise InputError(f"it has format {version}, and this version reads {FORMAT}.{advice}")
    features = tuple(map(_feature, _field(document, "features", list)))
    if not features or len({feature.name for feature in features}) < len(features):
        raise InputError('"features" must name one or more different columns.')
    width = sum(feature.width for feature in features)
    check_limit(width, MAX_COLUMNS, "columns")
    scaled, centers = (_centers(document, key, width) for key in ("scaled_centers", "centers"))
    if len(scaled) != len(centers):
        raise InputError('"centers" and "scaled_centers" differ in length.')
    roles = tuple(
        Role(
            _field(role, "name", str),
            _choice(role, "role", get_args(RoleName)),
            _field(role, "reason", str),
            _field(role, "categorical", bool),
        )
        for role in _field(document, "roles", list)
    )
    encoder = Encoder(features, _choice(document, "precision", ("float32", "float64")))
    metric, scale = _choice(document, "metric", METRIC_NAMES), _choice(document, "scale", SCALES)
    return Contents(metric, scale, roles, encoder, scaled, centers)


def _field(record: Any, key: str, *types: type) -> Any:
    if not isinstance(record, dict) or key not in record:
        raise InputError(f'"{key}" is missing.')
    if type(record[key]) not in types:
        raise InputError(f'"{key}" has the wrong type.')
    return record[key]


def _choice(record: Any, key: str, choices: Any) -> Any:
    if (value := _field(record, key, str)) not in choices:
        raise InputError(f'"{key}" is {quoted(value)}, and must be one of {", ".join(choices)}.')
    return value


def _feature(record: Any) -> Feature:
    name = _field(record, "name", str)
    offset, spread = (float(str(_field(record, key, int, float))) for key in ("offset", "spread"))
    if not (math.isfinite(offset) and 0 < spread < math.inf):
        raise InputError(f'{quoted(name)} needs a finite "offset" and a positive "spread".')
    if "categories" not in record:
        record = {"unit": "", "missing": []} | record
        codes = _field(record, "missing", list)
        if not all(type(code) in (int, float) and code in CODES for code in codes):
            raise InputError(f'"missing" of {quoted(name)} must list codes such as -999.')
        unit, missing = _field(record, "unit", str), tuple(sorted(set(map(float, codes))))
        return Feature(name, offset, spread, unit=unit, missing=missing)
    names = _field(record, "categories", list)
    check_limit(len(names), MAX_CATEGORIES, f"categories of {quoted(name)}")
    categories = Categories(tuple(names))
    is_text = names and all(isinstance(n, str) and not _SURROGATE.search(n) for n in names)
    if not is_text or categories.keys.drop_nulls().n_unique() < len(names):
        raise InputError(f'the "categories" of {quoted(name)} must be different texts.')
    return Feature(name, offset, spread, categories)


def _centers(document: Any, key: str, width: int) -> Array:
    rows = _field(document, key, list)
    check_limit(len(rows), MAX_K, "clusters")
    check_limit(len(rows) * width, MAX_CENTER_CELLS, "cells in the centers")
    if rows and all(
        isinstance(row, list) and len(row) == width and set(map(type, row)) <= {int, float}
        for row in rows
    ):
        with suppress(OverflowError):
            if np.isfinite(centers := np.array(rows, np.float64)).all():
                return centers
    raise InputError(f'"{key}" must be rows of {width} finite numbers.')
