"""One HTML page with no scripts and no outside files."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from jeva.evaluation.glossary import GLOSSARY
from jeva.evaluation.reporting.plots import colour, plots
from jeva.evaluation.reporting.tables import lines, problems
from jeva.evaluation.results import Results


def render_report(results: Results) -> str:
    environment = Environment(
        loader=PackageLoader("jeva.evaluation.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown = {line.figure for experiment in results.experiments for line in lines(experiment)}
    glossary = {name: term.meaning for name, term in GLOSSARY.items() if name in shown}
    return environment.get_template("report.html").render(
        results=results, glossary=glossary, colour=colour, lines=lines, plots=plots, problems=problems
    )
