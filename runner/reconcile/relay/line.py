"""A connection between a writer and the relay: TLS in which both prove the secret, carrying frames."""

import asyncio
import hmac
import os
import ssl
import tempfile
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from runner.core.errors import RunnerError
from runner.forge.address import Address

SHORTEST_SECRET = 32  # whoever can connect gets the certificate, and can try guesses against it
LARGEST_FRAME = 64 * 2**20
# Each side sends an empty frame this often, and takes the other for dead after such a silence.
BEAT_SECONDS, SILENCE_SECONDS = 2, 10
_LENGTH_BYTES = 4

BROKEN = (OSError, EOFError, ValueError)  # what a line raises, or the reading of a frame


def tls(secret: str, remote: str, *, is_relay: bool) -> ssl.SSLContext:
    """Both make the same certificate, and trust no other.

    It depends on the state's remote too, so that a fork with the same Settings cannot write to the original.
    """
    if len(secret) < SHORTEST_SECRET:
        raise RunnerError(
            f"The relay's secret is not set, or has fewer than {SHORTEST_SECRET} characters.",
            "Make one with `openssl rand -hex 32`, and put it where `relay.secret` of Settings says.",
        )
    address = Address.of(remote)
    place = f"{address.host}/{address.path}" if address else remote.removeprefix("file://").rstrip("/")
    key = Ed25519PrivateKey.from_private_bytes(hmac.digest(os.fsencode(secret), os.fsencode(place), "sha256"))
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "runner relay")])
    ever = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    pem, password = serialization.Encoding.PEM, os.urandom(32).hex().encode()
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *ever).sign(key, None)
    locked = serialization.BestAvailableEncryption(password)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_relay else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.load_verify_locations(cadata=certificate.public_bytes(pem).decode())
    # `ssl` takes a key only from a file.
    with tempfile.NamedTemporaryFile() as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, locked))
        file.write(certificate.public_bytes(pem))
        file.flush()
        context.load_cert_chain(file.name, password=password)
    return context


class Line:
    """It serves one request, so whatever that holds is let go when either side dies."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._beating = asyncio.create_task(self._beat())

    def send(self, frame: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(len(frame).to_bytes(_LENGTH_BYTES) + frame)

    async def receive(self) -> bytes:
        while True:
            async with asyncio.timeout(SILENCE_SECONDS):
                length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
                if length > LARGEST_FRAME:
                    raise ValueError("the frame is too large")
                if length:
                    return await self._reader.readexactly(length)

    def close(self) -> None:
        self._beating.cancel()
        self._writer.close()

    def abort(self) -> None:
        """For a loop that is about to end."""
        self._beating.cancel()
        self._writer.transport.abort()

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            self.send(b"")
