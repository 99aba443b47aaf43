"""The one-page report as an Encapsulated PDF (PS3.3 A.45.1)."""

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes as standard
from pydicom.uid import EncapsulatedPDFStorage

from dicom_node.results.filing import Filing, new_uid
from dicom_node.results.objects import ObjectKind
from dicom_node.results.page import report_page


def encapsulated_pdf(filing: Filing) -> Dataset:
    findings = filing.findings
    document = hd.base.SOPClass(
        study_instance_uid=findings.study_uid,
        sop_class_uid=EncapsulatedPDFStorage,
        modality="DOC",
        **filing.instance(ObjectKind.PDF, new_uid()),
    )
    pdf = report_page(findings, filing.sources, filing.revision)
    document.ConversionType = "WSD"
    document.AcquisitionDateTime = None
    document.BurnedInAnnotation = "YES"  # a printed page has to name its patient
    document.DocumentTitle = f"{findings.title}: spine measurements"
    title = hd.sr.CodedConcept.from_code(standard.DCM.ImagingMeasurementReport)
    document.ConceptNameCodeSequence = [title]
    document.VerificationFlag = "UNVERIFIED"
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    document.EncapsulatedDocumentLength = len(pdf)
    return document
