"""Encoding a run's objects once, and owing them to the destinations."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from dicom_node.images.sources import Sources
from dicom_node.results.encoding import ObjectKind, Predecessor, encode
from spine_db import deliveries, discards
from spine_db.tables import Output, Run, Study
from spine_models.findings import Findings
from spine_workers.node import Node
from spine_workers.settings import Settings

_ALWAYS = (ObjectKind.SR, ObjectKind.PICTURE)  # the record that stays when the images are purged


@dataclass(frozen=True)
class Edition:
    """Where a run's objects go in the file store, and what they replace in the PACS."""

    folder: str
    revision: int
    predecessors: tuple[Predecessor, ...]

    @classmethod
    def begin(cls, node: Node, session: Session, study: Study) -> "Edition":
        folder = node.store.new_results_folder()
        discards.reserve(session, folder)
        # Every report that may be out there is named, because any one of them may be the last
        # that some destination got.
        reports = tuple(
            Predecessor(series_uid=output.series_uid, sop_uid=output.sop_uid)
            for output in deliveries.exposed(session, study)
            if output.kind == ObjectKind.SR
        )
        return cls(folder, deliveries.next_revision(session, study), reports)

    def write(self, node: Node, findings: Findings, sources: Sources) -> list[Output]:
        objects = encode(
            findings,
            sources,
            kinds=_kinds(node.settings),
            revision=self.revision,
            predecessors=self.predecessors,
            editable=node.settings.editable,
        )
        files = node.store.write_results(self.folder, [result.content for result in objects])
        return [
            Output(
                kind=result.kind,
                serves=[kind for kind in ObjectKind if result.wanted_by([kind])],
                sop_class=result.sop_class,
                sop_uid=result.sop_uid,
                series_uid=result.series_uid,
                file=file,
            )
            for result, file in zip(objects, files, strict=True)
        ]

    def commit(self, node: Node, session: Session, run: Run, outputs: list[Output]) -> None:
        discards.keep(session, self.folder)
        run.objects = outputs
        session.flush()
        if run.sends:
            deliveries.plan(session, run, node.settings.wanted)


def _kinds(settings: Settings) -> set[str]:
    """What any destination takes; with none, everything, for one that is added later."""
    wanted = settings.wanted.values()
    if not wanted or None in wanted:
        return set(ObjectKind)
    return {*_ALWAYS, *(kind for kinds in wanted for kind in kinds or ())}
