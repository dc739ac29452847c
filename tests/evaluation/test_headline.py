from jeva.evaluation.report.headline import WORDS
from jeva.evaluation.report.summary import PRINTED
from jeva.evaluation.suites.suite import KINDS


def test_every_headline_metric_has_words():
    metrics = {entry.rpartition("/")[2] for kind in KINDS.values() for entry in kind.headline}
    assert metrics <= WORDS.keys() & PRINTED.keys()
