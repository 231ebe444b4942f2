"""What holds for every page."""

from sqlalchemy import insert

from svmq.store.db.tables import Job
from tests.api.dashboard.visitor import Visitor
from tests.support.data import loans, save
from tests.support.ledger import Ledger

HOSTILE = "\"'><img src=x onerror=alert(1)>{{7*7}}`$x$`" + "w" * 60

UNNAMED_CONTROLS = """
    [...document.querySelectorAll("a, button, select, input:not([type=hidden])")]
        .filter(control => !control.labels?.length && !control.ariaLabel)
        .filter(control => !(control.matches("a, button") && control.textContent.trim()))
        .map(control => control.outerHTML)
"""


def test_hostile_text_stays_text_and_leaves_pages_fit_for_a_phone(admin, client, name, tmp_path):
    frame = loans(120).rename(columns={"debt": f"debt{HOSTILE}", "outcome": f"outcome{HOSTILE}"})
    frame[f"outcome{HOSTILE}"] += HOSTILE
    frame["id"] += HOSTILE
    frame["region"] += HOSTILE
    path = save(frame, tmp_path / f"{HOSTILE}.csv")
    trained = client.train(
        path, f"outcome{HOSTILE}", name=name, id="id", cv=2, positive=f"bad{HOSTILE}"
    ).wait()
    scored = client.score(name, path).wait()
    client.models.promote(name, alias="fallback", reason=HOSTILE)

    def check(answer=None):
        assert HOSTILE in admin.text()
        assert admin.page.locator("img").count() == 0
        assert admin.fits_a_phone(), admin.page.url
        assert admin.page.evaluate(UNNAMED_CONTROLS) == []
        assert answer is None or "default-src 'none'" in answer.headers["content-security-policy"]

    for place in ("/", "/jobs", f"/jobs/{trained.id}", f"/jobs/{scored.id}", f"/models/{name}", "/new"):
        check(admin.open(place))
    admin.follow(path.name)
    check()
    admin.open("/applicants")
    admin.fill({"Model": name, "Applicant id": frame.id[0]})
    admin.press("Look up")
    check()


def test_a_new_installation_says_what_to_do_and_copes_once_it_has_10_000_jobs(page, site):
    api = site.start_api()
    admin = Visitor(page, api.url).logged_in(site.key())
    advice = {
        "/": "No worker is running",
        "/jobs": "Upload a file",
        "/models": "Upload past loans",
        "/schedules": "Add the first",
        "/new-schedule": "Train one",
        "/dead-letters": "nothing to do here",
        "/applicants": "Train a model",
        "/jobs/gone": 'There is no job "gone"',
        "/nowhere": "There is no page",
    }
    for path, words in advice.items():
        admin.open(path)
        assert words in admin.text()

    ledger = Ledger(site.store())
    common = {"kind": "score", "dataset_id": ledger.dataset.id, "spec": {}, "plan": {}, "submitted_by": "me"}
    jobs = [
        common
        | {"id": f"j{n}", "model": f"m{n}", "created_at": n, "state": "succeeded" if n % 100 else "held"}
        for n in range(10_000)
    ]
    ledger.do(lambda session: session.execute(insert(Job), jobs))

    admin.open("/")
    admin.see("95 older held runs")
    admin.follow("See them all")
    assert page.locator("tbody tr").count() == 50
    admin.follow("Older jobs")
    assert admin.text("tbody tr").startswith("Scoring: m4900 ")
    assert "Older jobs" not in admin.text()
    admin.fill({"State": ""})
    admin.press("Filter")
    assert admin.text("tbody tr").startswith("Scoring: m9999 ")

    admin.open(f"/jobs/{ledger.add_job()}")
    admin.see("No worker is running to do this work")
    api.kill()
    admin.see("svmq is not answering", "body")
