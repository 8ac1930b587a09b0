"""All HTML comes from these templates, which escape every value."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from pgmatch.web.differences import marked
from pgmatch.wording import counted


def _distance(metres: float) -> str:
    return f"{metres:.0f} m" if metres < 1000 else f"{metres / 1000:,.1f} km"


_environment = Environment(
    loader=PackageLoader("pgmatch.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "marked": marked,
    "thousands": "{:,.0f}".format,
    "percent": "{:.1%}".format,
    "counted": counted,
    "distance": _distance,
}


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)
