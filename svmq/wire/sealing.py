"""Prediction bodies as compact JWE: AES-256-GCM under a key for each day, derived from a shared secret."""

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from joserfc import jwe
from joserfc.errors import JoseError
from joserfc.jwk import OctKey

from svmq.core.errors import UsageError
from svmq.core.limits import MAX_BODY_BYTES

MEDIA_TYPE = "application/jose"
KEY_SECONDS = 86_400
OVERLAP_SECONDS = 3_600

_REGISTRY = jwe.JWERegistry(algorithms=["dir", "A256GCM"])
_REGISTRY.max_ciphertext_length = 4 * MAX_BODY_BYTES


def seal(body: bytes, secret: str, now: float) -> bytes:
    key_id = _key_id(now)
    header = {"alg": "dir", "enc": "A256GCM", "kid": key_id}
    return jwe.encrypt_compact(header, body, _key(secret, key_id), registry=_REGISTRY).encode()


def unseal(sealed: bytes, secret: str, now: float) -> bytes:
    """Decrypt a body. Around midnight UTC both days' keys work, so neither clock need be exact."""
    for key_id in dict.fromkeys(_key_id(now + shift) for shift in (0, -OVERLAP_SECONDS, OVERLAP_SECONDS)):
        try:
            return (
                jwe.decrypt_compact(sealed.strip(), _key(secret, key_id), registry=_REGISTRY).plaintext or b""
            )
        except (JoseError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
            continue
    raise UsageError("The body is not a JWE under today's key: check SVMQ_PAYLOAD_SECRET and the clock.")


def _key_id(moment: float) -> str:
    return str(int(moment // KEY_SECONDS))


def _key(secret: str, key_id: str) -> OctKey:
    return OctKey.import_key(
        HKDF(SHA256(), 32, None, f"svmq payload {key_id}".encode()).derive(secret.encode())
    )
