"""The templates in this folder. HTML ones escape all that they are given."""

import jinja2

environment = jinja2.Environment(
    loader=jinja2.PackageLoader("gvf.api", "rendering"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
