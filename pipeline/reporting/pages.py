"""HTML pages: each is one file that needs no network."""

from typing import Any

import jinja2

from pipeline.game.drawing import drawing
from pipeline.game.notation import cells_played, is_playable, replay
from pipeline.reporting import glossary
from pipeline.reporting.plots import chart_svg
from pipeline.reporting.text import consequence, counted, explain, format_metric


def render_page(template: str, **values: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    functions = (cells_played, chart_svg, consequence, counted, drawing, explain, format_metric)
    pages.globals |= {each.__name__: each for each in (*functions, is_playable, replay)}
    return pages.get_template(template).render(values, glossary=glossary)
