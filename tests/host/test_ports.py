"""Nothing listens beyond loopback in clear. No test here opens such a port."""

import pytest

from svmq.core.errors import UsageError
from svmq.host.ports import require_encryption
from svmq.host.settings import Settings


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.7", "2001:db8::1"])
def test_any_address_beyond_loopback_needs_tls_or_a_word_that_a_proxy_has_it(host, monkeypatch):
    with pytest.raises(UsageError, match=r"TLS.*SVMQ_PLAIN_HTTP=1"):
        require_encryption(Settings.load(), host)
    require_encryption(Settings.load(tls_cert=__file__), host)
    monkeypatch.setenv("SVMQ_PLAIN_HTTP", "1")
    require_encryption(Settings.load(), host)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1", "localhost"])
def test_loopback_needs_neither(host):
    require_encryption(Settings.load(), host)


@pytest.mark.parametrize("command", ["up", "api", "flower"])
def test_a_command_is_refused_before_anything_starts(site, command):
    said = site.run(command, "--host", "0.0.0.0", expect=2, plain_http=0).stderr

    assert ("TLS" in said, "SVMQ_PLAIN_HTTP" in said, site.settings["home"].exists()) == (True, True, False)
