import asyncio
import io
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12
from pypdf import PdfWriter

from tailcert import api
from tailcert.errors import Refusal
from tests.examples import CONTROL_TEST, run_json
from tests.signing.authority import NOW, make_identity, make_timestamper, serve_timestamps
from tests.signing.signed_pdfs import sign_with_pyhanko


def sign_plan(keys, out, name="preparer", source=None, **options):
    api.sign(source or keys / "plan.pdf", out, key=keys / f"{name}.key", chain=[keys / f"{name}.pem"], **options)
    return out


def test_signer_is_trusted_only_through_supplied_root(keys, tmp_path):
    signed = sign_plan(keys, tmp_path / "signed.pdf")
    assert signed.read_bytes().startswith((keys / "plan.pdf").read_bytes())
    statuses = [
        api.verify(signed, trust=[keys / root for root in roots]).checks[-1].status
        for roots in ([], ["root.pem"], ["other-root.pem"])
    ]
    assert statuses == ["not-checked", "passed", "failed"]


def test_unsigned_file_fails_when_roots_are_supplied(keys):
    assert not api.verify(keys / "plan.pdf", trust=[keys / "root.pem"]).verified


def test_modified_signed_file_fails(keys, tmp_path):
    signed = sign_plan(keys, tmp_path / "signed.pdf")
    original = signed.read_bytes()
    writer, extended = PdfWriter(signed, incremental=True), io.BytesIO()
    writer.add_metadata({"/Subject": "changed"})
    writer.write(extended)
    for content in (extended.getvalue(), original.replace(b'Producer="tailcert"', b'Producer="tailcart"')):
        signed.write_bytes(content)
        assert api.verify(signed).checks[-1].status == "failed"


def test_second_signature_is_valid(keys, tmp_path):
    twice = sign_plan(keys, tmp_path / "twice.pdf", source=sign_plan(keys, tmp_path / "once.pdf"))
    assert api.verify(twice, trust=[keys / "root.pem"]).checks[-1].detail.count("signed by") == 2


@pytest.mark.parametrize("with_key", [True, False])
def test_result_records_plan_timestamp(keys, tmp_path, with_key):
    timestamped, fixed_time = tmp_path / "timestamped.pdf", (NOW - timedelta(days=3)).replace(microsecond=0)
    with serve_timestamps(keys, "authority", fixed_time) as url:
        key = {"key": keys / "preparer.key", "chain": [keys / "preparer.pem"]} if with_key else {}
        api.sign(keys / "plan.pdf", timestamped, timestamp_url=url, **key)
    result = api.evaluate(timestamped, n=93, events=0, trust=[keys / "root.pem"])
    timestamp = result.record.plan_timestamp
    assert (timestamp.time, timestamp.trusted) == (f"{fixed_time:%Y-%m-%dT%H:%M:%SZ}", True)
    assert api.evaluate(timestamped, n=93, events=0).record.plan_timestamp.trusted is False
    assert api.evaluate(keys / "plan.pdf", n=93, events=0).record.plan_timestamp is None

    (tmp_path / "result.json").write_bytes(api.export(result, "json"))
    assert api.verify(tmp_path / "result.json", plan=timestamped, trust=[keys / "root.pem"]).verified
    assert not api.verify(tmp_path / "result.json", plan=keys / "plan.pdf").verified


def test_expired_signer_requires_timestamp_within_validity_period(keys, tmp_path):
    dated, undated = tmp_path / "dated.pdf", tmp_path / "undated.pdf"
    plan, timestamper = (
        (keys / "plan.pdf").read_bytes(),
        make_timestamper(keys, "authority", NOW - timedelta(days=200)),
    )
    dated.write_bytes(sign_with_pyhanko(plan, keys, "expired", timestamper=timestamper))
    undated.write_bytes(sign_with_pyhanko(plan, keys, "expired"))
    assert [api.verify(path, trust=[keys / "root.pem"]).verified for path in (dated, undated)] == [True, False]


def test_signer_certificate_is_not_a_timestamp_authority(keys, tmp_path):
    with serve_timestamps(keys, "preparer") as url:
        api.sign(keys / "plan.pdf", tmp_path / "a.pdf", timestamp_url=url)
    assert not api.verify(tmp_path / "a.pdf", trust=[keys / "root.pem"]).verified


def test_passphrase_is_read_from_environment(keys, tmp_path, capsys, monkeypatch):
    arguments = ("sign", keys / "plan.pdf", "--key", keys / "preparer.p12", "-o", tmp_path / "a.pdf")
    monkeypatch.setenv("TAILCERT_PASSPHRASE", "wrong")
    status, reply = run_json(capsys, *arguments)
    assert (status, "passphrase" in reply["errors"][0]["message"]) == (2, True)
    monkeypatch.setenv("TAILCERT_PASSPHRASE", "secret")
    assert run_json(capsys, *arguments)[0] == 0
    assert api.verify(tmp_path / "a.pdf", trust=[keys / "root.pem"]).verified


def test_invalid_input_is_refused_without_output(keys, tmp_path):
    plan, out = keys / "plan.pdf", tmp_path / "a.pdf"
    with (
        serve_timestamps(keys, "authority", response_body=b"nonsense") as url,
        pytest.raises(Refusal, match="no valid response"),
    ):
        api.sign(plan, out, timestamp_url=url)
    with pytest.raises(Refusal, match="belongs"):
        api.sign(plan, out, key=keys / "other-root.key", chain=[keys / "preparer.pem"])
    with pytest.raises(Refusal, match=r"X\.509"):
        api.sign(plan, out, key=keys / "preparer.key", chain=[plan])
    with pytest.raises(Refusal, match="nothing to add"):
        api.sign(plan, out)
    assert not out.exists()


def test_later_document_timestamp_dates_signature(keys, tmp_path):
    (tmp_path / "a.pdf").write_bytes(sign_with_pyhanko((keys / "plan.pdf").read_bytes(), keys, "expired"))
    with serve_timestamps(keys, "authority", NOW - timedelta(days=200)) as url:
        api.sign(tmp_path / "a.pdf", tmp_path / "b.pdf", timestamp_url=url)
    assert api.verify(tmp_path / "b.pdf", trust=[keys / "root.pem"]).verified


def test_sign_and_verify_work_inside_event_loop(keys, tmp_path):
    async def verify_in_event_loop():
        return api.verify(sign_plan(keys, tmp_path / "a.pdf"), trust=[keys / "root.pem"])

    assert asyncio.run(verify_in_event_loop()).verified


def test_pkcs12_without_key_is_refused(keys, tmp_path):
    _, certificate = make_identity(tmp_path, "keyless")
    (tmp_path / "a.p12").write_bytes(pkcs12.serialize_key_and_certificates(b"", None, certificate, [], NoEncryption()))
    with pytest.raises(Refusal, match="key cannot be read"):
        api.sign(keys / "plan.pdf", tmp_path / "a.pdf", key=tmp_path / "a.p12")


def test_trust_roots_are_refused_for_spec(keys):
    with pytest.raises(Refusal, match="Trust roots"):
        api.evaluate(api.parse(CONTROL_TEST), n=93, events=0, trust=[keys / "root.pem"])
