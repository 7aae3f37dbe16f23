"""Proves that a request is Feishu's, and decrypts it."""

import base64
import re
from collections.abc import Mapping
from hashlib import sha256

import orjson
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from runner.channels.services.adapter import Forged
from runner.channels.services.chat import Json, is_same

CHALLENGE = "url_verification"
_BLOCK_BYTES = 16
_CHALLENGE_BYTES = 2000


def opened(key: str, token: str | None, headers: Mapping[str, str], body: bytes) -> Json:
    """Feishu does not sign its challenge. That proves itself by being encrypted."""
    if not key or token == "":
        raise Forged("This channel takes no requests.")
    time, nonce = (headers.get(f"x-lark-request-{name}", "") for name in ("timestamp", "nonce"))
    signature = sha256(f"{time}{nonce}{key}".encode(errors="replace") + body).hexdigest()
    is_signed = is_same(signature, headers.get("x-lark-signature", ""))
    payload = _decrypted(key, body) if is_signed or len(body) <= _CHALLENGE_BYTES else None
    # One answer for every fault: to tell bad padding from the rest would let a stranger decrypt events.
    if payload is None or not (_is_challenge(payload) or (is_signed and "header" in payload)):
        raise Forged("It is no event of version 2.0 that the channel's key has encrypted and signed.")
    header = payload.get("header", payload)
    if token and not (isinstance(header, dict) and is_same(token, str(header.get("token")))):
        raise Forged("The verification token does not match.")
    return payload


def _is_challenge(payload: Json) -> bool:
    challenge = payload.get("challenge")
    is_plain = isinstance(challenge, str) and re.fullmatch("[!-~]{1,200}", challenge)
    return payload.get("type") == CHALLENGE and bool(is_plain)


def _decrypted(key: str, body: bytes) -> Json | None:
    try:
        sealed = base64.b64decode(orjson.loads(body)["encrypt"])
        aes = algorithms.AES(sha256(key.encode(errors="replace")).digest())
        cipher, padding = Cipher(aes, modes.CBC(sealed[:_BLOCK_BYTES])).decryptor(), PKCS7(128).unpadder()
        padded = cipher.update(sealed[_BLOCK_BYTES:]) + cipher.finalize()
        payload = orjson.loads(padding.update(padded) + padding.finalize())
    except (ValueError, KeyError, TypeError):
        return None
    return payload if isinstance(payload, dict) else None
