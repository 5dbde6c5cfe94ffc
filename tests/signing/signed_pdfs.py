"""Sign PDFs with pyHanko directly, as third-party software would."""

from io import BytesIO

from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.sign.fields import SigFieldSpec, SigSeedSubFilter
from pyhanko.sign.signers import PdfSignatureMetadata, SimpleSigner, sign_pdf

from tests.signing.authority import make_identity


def sign_with_pyhanko(content, directory, name, *, chain=(), timestamper=None, box=None, page_index=0, **metadata):
    chain_paths = [directory / f"{issuer}.pem" for issuer in chain]
    signer = SimpleSigner.load(directory / f"{name}.key", directory / f"{name}.pem", chain_paths)
    writer = IncrementalPdfFileWriter(BytesIO(content))
    field_name = f"Signature{len(writer.prev.embedded_signatures) + 1}"
    return sign_pdf(
        writer,
        PdfSignatureMetadata(field_name, subfilter=SigSeedSubFilter.PADES, **metadata),
        signer,
        timestamper=timestamper,
        new_field_spec=SigFieldSpec(field_name, on_page=page_index, box=box),
    ).getvalue()


def make_visibly_signed_pdf(content, directory, box, page_index=0):
    """Add a signature widget at `box`: (left, bottom, right, top) in points.

    The signer's root certificate is written to `directory / "visible-root.pem"`.
    """
    make_identity(directory, "visible-signer", make_identity(directory, "visible-root"))
    return sign_with_pyhanko(content, directory, "visible-signer", box=box, page_index=page_index)
