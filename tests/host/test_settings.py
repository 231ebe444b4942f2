import pytest

from svmq.core.errors import UsageError
from svmq.host.settings import SECRETS, Settings


def test_every_secret_can_come_from_a_file(monkeypatch, tmp_path):
    value = "redis://a-value-that-suits-every-one-of-them"
    (tmp_path / "secret").write_text(f"{value}\n")
    for name in SECRETS:
        monkeypatch.setenv(f"SVMQ_{name.upper()}_FILE", str(tmp_path / "secret"))

    settings = Settings.load()

    assert {
        name for name, field in Settings.model_fields.items() if "SecretStr" in str(field.annotation)
    } == set(SECRETS)
    assert {getattr(settings, name).get_secret_value() for name in SECRETS} == {value}
    assert value not in repr(settings)


@pytest.mark.parametrize(("content", "message"), [(None, "cannot be read"), ("\n", "is empty")])
def test_a_secrets_file_that_gives_nothing_never_means_the_default(monkeypatch, tmp_path, content, message):
    if content:
        (tmp_path / "secret").write_text(content)
    monkeypatch.setenv("SVMQ_DATABASE_URL_FILE", str(tmp_path / "secret"))

    with pytest.raises(UsageError, match=message):
        Settings.load()
