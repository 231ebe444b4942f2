import base64
import json

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from svmq.core.errors import UsageError
from svmq.wire.sealing import seal, unseal

SECRET = "a secret of at least thirty-two characters"
MIDNIGHT = 20_000 * 86_400


def test_a_sealed_body_is_standard_jwe_under_the_documented_key():
    parts = seal(b"a customer", SECRET, MIDNIGHT).split(b".")

    header, wrapped_key, nonce, text, tag = (base64.urlsafe_b64decode(part + b"==") for part in parts)
    key = HKDF(SHA256(), 32, None, b"svmq payload 20000").derive(SECRET.encode())
    assert (json.loads(header), wrapped_key) == ({"alg": "dir", "enc": "A256GCM", "kid": "20000"}, b"")
    assert AESGCM(key).decrypt(nonce, text + tag, parts[0]) == b"a customer"


def test_a_days_key_works_until_an_hour_into_the_next_and_from_an_hour_before():
    assert unseal(seal(b"x", SECRET, MIDNIGHT - 1), SECRET, MIDNIGHT + 3_000) == b"x"
    assert unseal(seal(b"x", SECRET, MIDNIGHT + 1), SECRET, MIDNIGHT - 3_000) == b"x"
    with pytest.raises(UsageError, match="today's key"):
        unseal(seal(b"x", SECRET, MIDNIGHT - 1), SECRET, MIDNIGHT + 3_700)


@pytest.mark.parametrize(
    "body", [b"", b"{}", b"a.b.c.d.e", b"W10....", seal(b"x", SECRET + "!", MIDNIGHT)], ids=range(5)
)
def test_anything_else_is_refused(body):
    with pytest.raises(UsageError):
        unseal(body, SECRET, MIDNIGHT)
