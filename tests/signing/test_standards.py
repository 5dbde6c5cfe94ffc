from io import BytesIO

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from pyhanko.keys import load_cert_from_pemder
from pyhanko.pdf_utils import generic
from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.sign.fields import MDPPerm, SigFieldSpec, append_signature_field
from pyhanko.sign.signers import PdfTimeStamper
from pyhanko.sign.validation import DocumentSecurityStore
from pyhanko_certvalidator import ValidationContext

from tailcert import api
from tailcert.errors import Refusal, VerificationError
from tailcert.signing.checking import check_signatures
from tests.signing.authority import make_identity, make_timestamper, serve_timestamps
from tests.signing.signed_pdfs import make_visibly_signed_pdf, sign_with_pyhanko

BOX = (400, 5, 590, 30)


@pytest.fixture
def plan(keys):
    return (keys / "plan.pdf").read_bytes()


def get_roots(keys, *names):
    return [keys / f"{name}.pem" for name in names]


def add_timestamp(content, keys, name):
    writer = IncrementalPdfFileWriter(BytesIO(content))
    return PdfTimeStamper(make_timestamper(keys, name)).timestamp_pdf(writer, "sha256").getvalue()


def sign_long_term(content, keys, *, is_archival):
    roots = [load_cert_from_pemder(path) for path in get_roots(keys, "root", "other-root")]
    return sign_with_pyhanko(
        content,
        keys,
        "preparer",
        timestamper=make_timestamper(keys, "other-authority"),
        validation_context=ValidationContext(trust_roots=roots, allow_fetching=False),
        embed_validation_info=True,
        use_pades_lta=is_archival,
    )


def append_revision(content, modify):
    writer, output = IncrementalPdfFileWriter(BytesIO(content)), BytesIO()
    modify(writer)
    writer.write(output)
    return output.getvalue()


def replace_page_content(writer):
    page_reference, _ = writer.find_page_for_modification(0)
    page_reference.get_object()["/Contents"] = writer.add_object(generic.StreamObject(stream_data=b""))
    writer.mark_update(page_reference)


def add_visible_field(writer):
    append_signature_field(writer, SigFieldSpec("Overlay", box=BOX, empty_field_appearance=True))


@pytest.mark.parametrize("is_archival", [False, True], ids=["B-LT", "B-LTA"])
def test_long_term_signature_is_valid_until_content_changes(keys, plan, is_archival):
    content, roots = (sign_long_term(plan, keys, is_archival=is_archival), get_roots(keys, "root", "other-root"))
    assert check_signatures(content, roots).timestamp.trusted
    assert not check_signatures(content, []).timestamp.trusted
    for modify in (replace_page_content, add_visible_field):
        modified = append_revision(content, modify)
        for candidate in (modified, add_timestamp(modified, keys, "other-authority")):
            with pytest.raises(VerificationError, match="modified"):
                check_signatures(candidate, roots)


def test_intermediate_certificate_is_read_from_security_store(keys, plan):
    content, roots = sign_with_pyhanko(plan, keys, "intermediate-signer"), get_roots(keys, "root")
    with pytest.raises(VerificationError, match="signer root"):
        check_signatures(content, roots)
    stream = BytesIO(content)
    DocumentSecurityStore.add_dss(stream, None, certs=[load_cert_from_pemder(keys / "intermediate.pem")])
    assert "intermediate-signer" in check_signatures(stream.getvalue(), roots).summary


def test_visible_signatures_are_valid(keys, plan, tmp_path):
    content = make_visibly_signed_pdf(plan, tmp_path, BOX)
    assert check_signatures(content, [tmp_path / "visible-root.pem"]).summary.count("signed by") == 1
    content = sign_with_pyhanko(content, keys, "preparer", box=(10, 5, 200, 30))
    assert check_signatures(content, []).summary.count("signed by") == 2


def test_change_forbidden_by_certification_signature_fails(keys, plan):
    content = sign_with_pyhanko(plan, keys, "preparer", certify=True, docmdp_permissions=MDPPerm.FILL_FORMS)
    assert check_signatures(sign_with_pyhanko(content, keys, "preparer"), []).summary.count("signed by") == 2
    with pytest.raises(VerificationError, match="modified"):
        check_signatures(sign_with_pyhanko(content, keys, "preparer", box=BOX), [])


@pytest.mark.parametrize(
    ("signer", "authority", "expected_error"),
    [
        ("preparer", None, None),
        ("preparer", "other-authority", None),
        ("email-signer", None, None),
        ("other-signer", None, "signer root"),
        ("other-signer", "other-authority", "signer root"),
        ("other-signer", "authority", "signer root"),
        ("preparer", "authority", "timestamp root"),
        (None, "authority", "timestamp root"),
        (None, "other-authority", None),
    ],
)
def test_signer_roots_and_timestamp_roots_are_separate(keys, plan, signer, authority, expected_error):
    if signer:
        content = sign_with_pyhanko(plan, keys, signer, timestamper=authority and make_timestamper(keys, authority))
    else:
        content = add_timestamp(plan, keys, authority)
    roots = get_roots(keys, "root", "other-root")
    if expected_error:
        with pytest.raises(VerificationError, match=expected_error):
            check_signatures(content, roots)
    else:
        assert (signer or authority) in check_signatures(content, roots).summary


@pytest.mark.parametrize(
    ("signer", "root"),
    [
        ("authority", "root"),
        ("authority", "authority"),
        ("tls-server", "root"),
        ("timestamp-ca-signer", "root"),
        ("timestamp-ca-signer", "timestamp-ca"),
    ],
)
def test_extended_key_usage_restricts_signers(keys, plan, signer, root):
    content = sign_with_pyhanko(plan, keys, signer, chain=["timestamp-ca"])
    with pytest.raises(VerificationError, match="extended key usage"):
        check_signatures(content, get_roots(keys, root))


def test_directly_trusted_signer_is_not_a_timestamp_authority(keys, plan):
    with pytest.raises(VerificationError, match="key usage"):
        check_signatures(add_timestamp(plan, keys, "preparer"), get_roots(keys, "preparer"))


@pytest.mark.parametrize(("name", "expected_error"), [("expired", "expired at"), ("future", "not valid before")])
def test_sign_refuses_certificate_outside_validity_period(keys, tmp_path, name, expected_error):
    with pytest.raises(Refusal, match=expected_error):
        api.sign(keys / "plan.pdf", tmp_path / "a.pdf", key=keys / f"{name}.key", chain=[keys / f"{name}.pem"])
    assert not (tmp_path / "a.pdf").exists()


@pytest.mark.parametrize(
    "key", [ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP384R1())], ids=["ed25519", "p384"]
)
def test_sign_accepts_elliptic_curve_keys(keys, tmp_path, key):
    make_identity(tmp_path, "signer", make_identity(tmp_path, "root"), key=key)
    options = {"key": tmp_path / "signer.key", "chain": [tmp_path / "signer.pem"]}
    with serve_timestamps(keys, "authority") as url:
        api.sign(keys / "plan.pdf", tmp_path / "a.pdf", timestamp_url=url, **options)
    report = check_signatures((tmp_path / "a.pdf").read_bytes(), [tmp_path / "root.pem", keys / "root.pem"])
    assert report.timestamp.trusted
