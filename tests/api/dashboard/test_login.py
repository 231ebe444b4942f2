import pytest

from svmq.store.access.keys import create_link, flower_password


def test_a_key_logs_in_and_leads_to_the_page_that_was_asked_for(stranger, key):
    stranger.open("/jobs?kind=train")
    assert stranger.fits_a_phone()

    stranger.fill({"API key": "svmq_wrong"})
    stranger.press("Log in")
    stranger.see("unknown or revoked")
    stranger.fill({"API key": key("read")})
    stranger.press("Log in")

    assert stranger.page.url == f"{stranger.url}/jobs?kind=train"
    (cookie,) = stranger.page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["secure"]) == (True, "Lax", False)


def test_a_link_logs_in_once_and_logging_out_ends_that_login(stranger, service):
    with service.store().database.write() as session:
        link = f"/login?token={create_link(session, 'maria')}"

    stranger.open(link)
    assert stranger.page.url == f"{stranger.url}/"
    stranger.see("maria", "header.side")
    cookies = stranger.page.context.cookies()
    stranger.press("Log out")
    stranger.page.context.add_cookies(cookies)
    stranger.open(link)

    stranger.see("has been used or has expired")


def test_a_login_never_leads_to_another_site(stranger, key):
    elsewhere = ["//localhost", "/\\localhost", "/\t/localhost", "http://localhost/", "/jobs\n"]

    answers = [stranger.post("/login", key=key("read"), next=place) for place in elsewhere]

    assert {answer.headers["location"] for answer in answers} == {"/"}


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://localhost:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}]
)
def test_another_site_cannot_log_the_browser_in(service, api, key, headers):
    answer = service.http(api, None).post("/login", data={"key": key("read")}, headers=headers)

    assert (answer.status_code, answer.cookies) == (403, {})


def test_the_cookie_is_secure_behind_https(service, api, key):
    answer = service.http(api, None).post(
        "/login", data={"key": key("read")}, headers={"X-Forwarded-Proto": "https"}
    )

    assert "; Secure" in answer.headers["set-cookie"]


def test_a_form_without_its_token_changes_nothing_and_says_what_to_do(admin):
    admin.open("/")
    admin.page.evaluate("document.querySelector('[action=\"/logout\"] [name=csrf]').value = 'stale'")

    admin.press("Log out")

    admin.see("load the page again")
    assert admin.post("/v1/datasets").status == admin.post("/flower").status == 403
    admin.follow("Home")
    assert admin.page.url == f"{admin.url}/"


def test_flowers_password_is_shown_only_on_request(admin, service):
    with service.store().database.write() as session:
        password = flower_password(session)
    admin.open("/")
    assert password not in admin.page.content()

    admin.press("Show Flower's login")

    assert admin.text("#password") == password
