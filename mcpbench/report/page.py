"""The template engine that all HTML pages share. It escapes values, and `page.html` inlines the stylesheet."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mcpbench.report import numbers, sentences


def render_page(template: str, /, *, package: str = "mcpbench.report", **values: object) -> str:
    """Fill a template from `package`'s templates folder. It extends "page.html", which needs a `title`."""
    return _environment(package).get_template(template).render(values)


def _prose(marked: str) -> Markup:
    parts = sentences.pieces(marked)
    return Markup("").join(_quoted(part) if is_name else part for part, is_name in parts)


def _quoted(text: str) -> Markup:
    if not text.startswith(("mcpbench ", "--", "result.")):
        return Markup("<b>{}</b>").format(text)
    # Each word is a box of its own, so that a line never breaks after an option's hyphens.
    return Markup("<code>{}</code>").format(Markup(" ").join(map(Markup("<span>{}</span>").format, text.split(" "))))


def _label(text: object, most: int = 40) -> Markup:
    """Return a user's name for a table cell. If it has to be shortened, the full name shows on hover."""
    whole, short = sentences.clean(text), sentences.shorten(text, most)
    return Markup("{}").format(whole) if short == whole else Markup('<span title="{}">{}</span>').format(whole, short)


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("mcpbench.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # a template is filled once, so compiling it well costs more than it saves
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        prose=_prose,
        label=_label,
        clean=sentences.clean,
        names=sentences.names,
        count=sentences.count,
        capital=sentences.capital,
        sentence=sentences.sentence,
        p=numbers.p_value,
        statistic=numbers.statistic,
        effect=numbers.effect,
        duration=numbers.duration,
        level=numbers.level,
        commas="{:,}".format,
    )
    return environment
