"""Logging in to the dashboard over TLS and through a proxy, and to Flower with any password."""

import ssl
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import httpx
import pytest
import trustme

from svmq.api.http.gate import LOGIN_COOKIE
from tests.support.browser import chromium_page
from tests.support.servers import free_port
from tests.support.site import wait_for_log


@pytest.fixture
def certificate(tmp_path):
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    return tmp_path / "own.pem"


@contextmanager
def proxy_with_tls(api, certificate, tells):
    """One that `tells` passes on Host and X-Forwarded-Proto, as the manual asks."""

    class Forwarding(BaseHTTPRequestHandler):
        def forward(self):
            headers = {name: value for name, value in self.headers.items() if tells or name.lower() != "host"}
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with closing(HTTPConnection(api.url.removeprefix("http://"))) as upstream:
                upstream.request(
                    self.command, self.path, body, headers | ({"X-Forwarded-Proto": "https"} if tells else {})
                )
                answer = upstream.getresponse()
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = forward

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarding) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def log_in_and_out(url, key):
    with chromium_page() as page:
        browser = page.context.new_cdp_session(page)
        browser.send("Security.setIgnoreCertificateErrors", {"ignore": True})
        page.goto(f"{url}/jobs")
        page.get_by_label("API key").fill(key)
        page.get_by_role("button", name="Log in").click()

        page.wait_for_url(f"{url}/jobs")
        (cookie,) = [cookie for cookie in page.context.cookies() if cookie["name"] == LOGIN_COOKIE]
        assert (cookie["secure"], cookie["httpOnly"]) == (True, True)

        page.get_by_role("button", name="Log out").click()
        page.wait_for_url(f"{url}/login")
        assert LOGIN_COOKIE not in [cookie["name"] for cookie in page.context.cookies()]


def test_a_browser_logs_in_over_the_apis_own_tls(site, certificate):
    log_in_and_out(site.start_api(tls_cert=certificate).url, site.key())


@pytest.mark.parametrize("tells", [True, False])
def test_a_browser_logs_in_through_a_proxy_that_ends_tls(service, api, certificate, tells):
    with proxy_with_tls(api, certificate, tells) as url:
        log_in_and_out(url, service.key())


def test_flower_takes_a_password_that_is_not_ascii_and_refuses_all_others(site):
    port, password = free_port(), "Grüße: 100% 密码"
    wait_for_log(site.start("flower", "--port", port, flower_password=password), "flower_ready")

    def status(**options):
        return httpx.get(f"http://127.0.0.1:{port}/", trust_env=False, timeout=60, **options).status_code

    assert status(auth=("svmq", password)) == 200
    assert {status(auth=("svmq", wrong)) for wrong in ("Grüße", "", b"\xff", quote(password, safe=":"))} == {
        401
    }
    assert {status(), status(headers={"Authorization": "Basic ?x"})} == {401}
