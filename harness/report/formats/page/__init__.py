"""The HTML report: one page that needs no other file and runs no script.

`layout` puts the page together, with `first_screen` at its top and the pictures from `samples`.
The modules whose names end in `plot` or `plots` each draw one kind of plot in SVG,
with the help of `chart` and `axis`. `markup` builds the elements, and `style.css` defines their classes.
"""

from harness.report.formats.page.layout import GitFacts, format_history_html, format_html

__all__ = ["GitFacts", "format_history_html", "format_html"]
