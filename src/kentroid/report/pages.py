"""Fills the templates."""

import functools
from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from kentroid.report import style


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kentroid.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=style.number, percent=style.percent, color=style.color, count="{:,}".format
    )
    return environment


def fragment(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def page(
    template: str, figures: Mapping[str, style.Figure], axes: object = (), **context: Any
) -> str:
    """A whole page that needs no network. `axes` are the choices for a figure named "map"."""
    # Plotly's JSON has no NaN, and spells <, > and / as escapes, so it cannot end its <script>.
    data = Markup(to_json_plotly({"figures": figures, "axes": axes}))
    return fragment(template, figures=figures, data=data, plotly=Markup(get_plotlyjs()), **context)
