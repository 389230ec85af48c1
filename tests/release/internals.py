"""All that these tests import from inside gnbias. When modules move, only this file follows."""

from gnbias.audit.findings import Audit
from gnbias.cli.main import main
from gnbias.evaluation.before_after import Retraining
from gnbias.evaluation.classifier_findings import ClassifierFindings
from gnbias.evaluation.results import Evaluation
from gnbias.reports.stored import read_stored

__all__ = ["main", "read_findings"]

_KINDS = {
    "audit": Audit,
    "evaluation": Evaluation,
    "retraining": Retraining,
    "classifier": ClassifierFindings,
}


def read_findings(path):
    """No public function reads saved findings. The file's name says which kind it holds."""
    return read_stored(_KINDS[path.stem], path, known_format=2)
