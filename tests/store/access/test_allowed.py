import pytest

from svmq.core.errors import ForbiddenError
from svmq.host.settings import Settings
from svmq.store.access.allowed import require_allowed_place, require_allowed_webhook


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "link").symlink_to(tmp_path)
    return Settings.load(
        home=tmp_path / "data" / "home",
        storage_url="s3://bank/risk/svmq",
        allowed_roots=f"{tmp_path}/data, s3://bank/risk",
        allowed_webhooks="https://chat.example/hooks",
    )


def test_places_under_a_root_are_allowed_and_no_trick_leaves_it(settings, tmp_path):
    for place in (f"{tmp_path}/data/in/a.csv", "s3://bank/risk/a.csv"):
        require_allowed_place(settings, place)
    for place in (
        *(
            f"{tmp_path}/{path}"
            for path in ("a.csv", "data2/a.csv", "data/../a.csv", "data/link/a.csv", "data/home/svmq.db")
        ),
        *(
            f"s3://{path}"
            for path in (
                "bank/risky/a.csv",
                "bank/risk/../a.csv",
                "bank2/risk/a.csv",
                "bank/risk/svmq/models/a",
            )
        ),
    ):
        with pytest.raises(ForbiddenError):
            require_allowed_place(settings, place)


def test_webhooks_under_a_url_are_allowed_and_no_trick_leaves_it(settings):
    require_allowed_webhook(settings, "https://chat.example/hooks/T1?x=1")
    for url in (
        "http://chat.example/hooks/T1",
        "https://chat.example.evil.example/hooks/T1",
        "https://chat.example@evil.example/hooks/T1",
        "https://chat.example:8443/hooks/T1",
        "https://chat.example/hooks/%2e%2e/admin",
        "https://chat.example/hooksmith",
    ):
        with pytest.raises(ForbiddenError):
            require_allowed_webhook(settings, url)


def test_nothing_is_allowed_by_default(tmp_path):
    with pytest.raises(ForbiddenError):
        require_allowed_place(Settings.load(home=tmp_path / "home"), str(tmp_path / "a.csv"))
    with pytest.raises(ForbiddenError):
        require_allowed_webhook(Settings.load(), "https://chat.example/")
