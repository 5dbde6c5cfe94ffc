import pytest

from tailcert.errors import Refusal
from tailcert.signing.checking import check_signatures
from tailcert.signing.signer import add_signature
from tests.signing.authority import serve_timestamps


def request_timestamp(keys, url):
    return check_signatures(add_signature((keys / "plan.pdf").read_bytes(), None, url), []).timestamp


def test_http_status_is_reported_without_password(keys):
    with serve_timestamps(keys, "authority", http_status=503) as url, pytest.raises(Refusal) as error:
        request_timestamp(keys, url.replace("//", "//user:secret@"))
    assert "HTTP 503" in str(error.value)
    assert "secret" not in str(error.value)


def test_http_proxy_and_no_proxy_are_honoured(keys, monkeypatch):
    with serve_timestamps(keys, "authority") as url, serve_timestamps(keys, "other-authority") as proxy_url:
        monkeypatch.setenv("http_proxy", proxy_url)
        assert request_timestamp(keys, url).authority == "Common Name: other-authority"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert request_timestamp(keys, url).authority == "Common Name: authority"


def test_ssl_cert_file_and_https_proxy_are_honoured(keys, monkeypatch):
    with serve_timestamps(keys, "authority", tls_name="tls-server") as url:
        monkeypatch.setenv("SSL_CERT_FILE", str(keys / "other-root.pem"))
        with pytest.raises(Refusal, match="CERTIFICATE_VERIFY_FAILED"):
            request_timestamp(keys, url)
        monkeypatch.setenv("SSL_CERT_FILE", str(keys / "root.pem"))
        assert request_timestamp(keys, url).authority == "Common Name: authority"
        with serve_timestamps(keys, "authority") as proxy_url:
            monkeypatch.setenv("https_proxy", proxy_url)
            with pytest.raises(Refusal, match=r"HTTP 407 .* from the proxy"):
                request_timestamp(keys, url)
