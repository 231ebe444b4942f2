"""Requests to the API, with its problem documents turned back into our errors."""

import json
import ssl
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from svmq.client.local import LocalService
from svmq.core.errors import SvmqError, UnreachableError, UsageError
from svmq.host.settings import Settings
from svmq.wire.headers import RELEASE_HEADER
from svmq.wire.problems import PROBLEMS
from svmq.wire.releases import RELEASE, must_match, require_alike

if TYPE_CHECKING:
    import httpx

CONNECT_SECONDS = 10
ANSWER_SECONDS = 600
PROBLEM_TYPE = "application/problem+json"


def route(*parts: object) -> str:
    return "/v1/" + "/".join(quote(str(part), safe=":@") for part in parts)


class Connection:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.local = None if settings.url else LocalService(settings)
        self._known_alike = self.local is not None
        if self.local is not None:
            weakref.finalize(self, self.local.close)

    def get(self, path: str, **params: Any) -> Any:
        return self.request("GET", path, params=given(params))

    def post(self, path: str, **body: Any) -> Any:
        return self.request("POST", path, json=given(body))

    def request(self, method: str, path: str, **options: Any) -> Any:
        with self._respond(method, path, **options) as response:
            return self._document_in(response)

    def post_sealed(self, path: str, body: Any, headers: dict[str, str], **options: Any) -> Any:
        """Post a body. If a payload secret is set, the request and its answer are both encrypted."""
        if self.settings.payload_secret is None:
            return self.request("POST", path, json=body, headers=headers, **options)
        from svmq.wire.sealing import MEDIA_TYPE, seal

        sealed = seal(json.dumps(body).encode(), self.settings.payload_secret.get_secret_value(), time.time())
        return self.request(
            "POST", path, content=sealed, headers=headers | {"Content-Type": MEDIA_TYPE}, **options
        )

    def download(self, path: str, **params: Any) -> Iterator[bytes]:
        import httpx

        with self._respond("GET", path, params=given(params)) as response:
            try:
                yield from response.iter_bytes()
            except httpx.TransportError as error:
                raise UnreachableError(
                    "The download broke off: the service stopped, or a stored file is damaged. "
                    "Try again, and if that fails too, send the job's input again first."
                ) from error

    def items(self, path: str, most: int | None = None, **params: Any) -> list[Any]:
        """Fetch up to `most` items of a paged list, or all of them."""
        items: list[Any] = []
        after = None
        while True:
            page = self.get(path, limit=min(1000, most - len(items)) if most else 1000, after=after, **params)
            items += page["items"]
            if (after := page["next"]) is None or len(items) == most:
                return items

    def close(self) -> None:
        if http := vars(self).pop("_http", None):
            http.close()
        if self.local is not None:
            self.local.close()

    @cached_property
    def _http(self) -> "httpx.Client":
        import httpx

        if self.local is not None:
            # No certificates are loaded: nothing leaves this process.
            transport = httpx.HTTPTransport(uds=self.local.server().socket_path, verify=False)
            return httpx.Client(base_url="http://svmq", transport=transport, timeout=None, trust_env=False)
        key, url = self.settings.api_key, self.settings.url or ""
        if not url.startswith(("http://", "https://")):
            raise UsageError("SVMQ_URL must begin with http:// or https://.")
        url = url.rstrip("/").removesuffix("/v1")
        headers = {"Authorization": f"Bearer {key.get_secret_value().strip()}"} if key else {}
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise UsageError("SVMQ_API_KEY holds characters that no key has.")
        timeout = httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS)
        headers[RELEASE_HEADER] = RELEASE
        # Loading the system's certificates is slow, so plain HTTP gets a context that trusts nobody.
        secure = url.startswith("https://")
        tls = _tls_context(self.settings) if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.Client(base_url=url, headers=headers, timeout=timeout, verify=tls)

    @contextmanager
    def _respond(self, method: str, path: str, **options: Any) -> Iterator["httpx.Response"]:
        import httpx

        # Release 0.1.0 would ignore a prediction's choice of reasons.
        matters = must_match(path) or "reasons" in options.get("params", ())
        try:
            if matters and method != "GET" and not self._known_alike:
                self._ask_for_release()
            with self._http.stream(method, path, **options) as response:
                if matters:
                    self._check_release(response)
                if not response.is_success:
                    raise self._error_in(response)
                yield response
        except httpx.TransportError as error:
            where = (
                "The local service" if self.local else f"The service at {self._http.base_url.netloc.decode()}"
            )
            raise UnreachableError(
                f"{where} did not answer: {str(error).rstrip('.') or 'timed out'}."
            ) from error

    def _ask_for_release(self) -> None:
        """Check the release before changing anything, since a service before 0.3 would not refuse us."""
        question = self._http.build_request("GET", "/healthz")
        question.headers.pop("Authorization", None)  # With a key, /healthz probes every service.
        self._check_release(self._http.send(question))

    def _check_release(self, response: "httpx.Response") -> None:
        """Check that the service's release is compatible. Skip responses not from svmq, such as a proxy's."""
        headers = response.headers
        if "X-Request-Id" in headers and (response.is_success or headers.get("Content-Type") == PROBLEM_TYPE):
            require_alike(RELEASE, headers.get(RELEASE_HEADER))
            self._known_alike = True

    def _document_in(self, response: "httpx.Response") -> Any:
        body, secret = response.read(), self.settings.payload_secret
        media_type = response.headers.get("Content-Type")
        if secret is not None and media_type == "application/jose":
            from svmq.wire.sealing import unseal

            body = unseal(body, secret.get_secret_value(), time.time())
        elif media_type != ("application/json" if response.is_success else PROBLEM_TYPE):
            raise UnreachableError(
                f"{response.url.host} answered {response.status_code}, but not as svmq does."
            )
        return json.loads(body)

    def _error_in(self, response: "httpx.Response") -> SvmqError:
        document = self._document_in(response)
        kind = next((problem.error for problem in PROBLEMS if problem.uri == document["type"]), UsageError)
        return kind(document["detail"])


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_cert)
        if settings.client_cert:
            context.load_cert_chain(settings.client_cert, settings.client_key)
    except ssl.SSLError as error:
        raise UsageError(
            "SVMQ_CA_CERT, SVMQ_CLIENT_CERT and SVMQ_CLIENT_KEY must be PEM files that fit."
        ) from error
    return context
