"""Test keys, and a mock timestamp authority on the loopback address."""

import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

from asn1crypto import tsp
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import NameOID
from pyhanko.keys import load_cert_from_pemder, load_private_key_from_pemder
from pyhanko.sign.timestamps import DummyTimeStamper

PEM = serialization.Encoding.PEM
NOW = datetime.now(UTC)


def make_identity(
    directory,
    name,
    issuer=None,
    *,
    purposes=(),
    is_ca=False,
    key=None,
    not_before=NOW - timedelta(days=400),
    not_after=NOW + timedelta(days=30),
):
    key = key or rsa.generate_private_key(65537, 2048)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    issuer_key, issuer_name = (issuer[0], issuer[1].subject) if issuer else (key, subject)
    is_ca = is_ca or issuer is None
    usage = x509.KeyUsage(True, not is_ca, False, False, False, is_ca, is_ca, False, False)
    builder = (
        x509.CertificateBuilder(
            issuer_name, subject, key.public_key(), x509.random_serial_number(), not_before, not_after
        )
        .add_extension(x509.BasicConstraints(is_ca, None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
    )
    if purposes:
        builder = builder.add_extension(x509.ExtendedKeyUsage(purposes), critical=True)
    certificate = builder.sign(issuer_key, hashes.SHA256())
    (directory / f"{name}.pem").write_bytes(certificate.public_bytes(PEM))
    key_pem = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (directory / f"{name}.key").write_bytes(key_pem)
    return key, certificate


def make_timestamper(directory, name, fixed_time=None):
    return DummyTimeStamper(
        load_cert_from_pemder(directory / f"{name}.pem"),
        load_private_key_from_pemder(directory / f"{name}.key", None),
        fixed_dt=fixed_time,
    )


@contextmanager
def serve_timestamps(directory, name, fixed_time=None, *, response_body=None, http_status=200, tls_name=None):
    timestamper = make_timestamper(directory, name, fixed_time)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = tsp.TimeStampReq.load(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(http_status)
            self.send_header("Content-Type", "application/timestamp-reply")
            self.end_headers()
            self.wfile.write(response_body or timestamper.request_tsa_response(request).dump())

        def do_CONNECT(self):
            self.send_error(407)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls_name:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(directory / f"{tls_name}.pem", directory / f"{tls_name}.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"{'https' if tls_name else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()
