"""Files in, findings and result objects out, with no server."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dicom_node.images.header import Unreadable, parsing, read_header, read_identity, text
from dicom_node.results.encoding import ResultObject, encode
from spine_models.findings import Findings, Status
from spine_models.folder import ModelError
from spine_workers import pipeline
from spine_workers.kinds import kind_for
from spine_workers.models import Models

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Case:
    """One patient's files of one study that go to one model, or to none."""

    study_uid: str
    modality: str | None
    files: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Survey:
    cases: list[Case]
    unreadable: dict[Path, str]


@dataclass(frozen=True)
class Analysis:
    findings: Findings
    objects: Sequence[ResultObject] = ()


def files_under(paths: Iterable[Path]) -> list[Path]:
    """Each file once, folders searched to any depth."""
    found = (sorted(path.rglob("*")) if path.is_dir() else [path] for path in paths)
    files = (file for group in found for file in group if file.is_file() or not file.exists())
    return list({file.resolve(): file for file in files}.values())


def survey(files: Iterable[Path]) -> Survey:
    """Sort files into cases. Only paths are kept, so that an archive of any size fits in memory."""
    studies: dict[str, dict[object, Case]] = defaultdict(dict)
    unreadable = {}
    for file in files:
        try:
            header = read_identity(file)
        except Unreadable as error:
            unreadable[file] = str(error)
            continue
        except OSError as error:
            unreadable[file] = f"The file cannot be read: {error.strerror}."
            continue
        kind = kind_for(header.modality)
        key = (kind.name, header.patient_key) if kind else None
        case = studies[header.study_uid].setdefault(key, Case(header.study_uid, header.modality))
        case.files.append(file)
    return Survey(list(_cases(studies.values())), unreadable)


def analyse(
    case: Case,
    models: Models,
    thresholds: pipeline.SiteThresholds | None = None,
    *,
    objects: bool = True,
    editable: bool = False,
) -> Analysis:
    kind = kind_for(case.modality)
    if kind is None:
        return Analysis(_not_an_input(case))
    model = models.current(kind)
    try:
        selection = pipeline.select(kind, case.files)
        findings = pipeline.measure(selection, model, thresholds)
        if not objects:
            return Analysis(findings)
        return Analysis(findings, encode(findings, selection.sources, editable=editable))
    except ModelError:
        raise  # no other study would fare better
    except Exception as error:  # the border of the work on one study: the others go on
        logger.debug("Study %s failed", case.study_uid, exc_info=True)
        reason = f"The software failed on this study ({type(error).__name__})."
        return Analysis(pipeline.failure(kind, case.study_uid, of_spine=False, reason=reason))


def _cases(studies: Iterable[dict[object, Case]]) -> Iterator[Case]:
    """Reports and other objects beside a study's images are ignored."""
    for cases in studies:
        yield from (case for key, case in cases.items() if key or len(cases) == 1)


def _not_an_input(case: Case) -> Findings:
    try:
        with parsing():
            modality = text(read_header(case.files[0]), "Modality")
    except Unreadable:  # its header is damaged past the part that was surveyed
        modality = ""
    named = modality.isascii() and modality.isalpha() and not kind_for(modality)
    holds = f"is {modality[:16]}, not" if named else "has no original images from"
    reason = f"The study {holds} MR or radiography (CR or DX)."
    return Findings(
        study_uid=case.study_uid,
        kind=None,
        title="Not measured",
        status=Status.DECLINED,
        reason=reason,
        summary=reason,
        of_spine=False,
    )
