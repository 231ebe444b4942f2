"""What the deployment files say, with nothing running."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from svmq.host.settings import SECRETS, Settings
from tests.deploy.stack import CACHES, ROOT, image_environment, set_up_project
from tests.support.servers import program

DOCKERFILE = (ROOT / "Dockerfile").read_text()
PROMETHEUS = ROOT / "deploy" / "prometheus"
ONE_OFF = {"migrate", "metrics-key"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def services(project):
    return set_up_project(project)["services"]


def secrets_of(project):
    return {path.name: path.read_text() for path in (project / "deploy" / "secrets").iterdir()}


def test_only_the_api_and_the_monitors_are_published_and_only_on_loopback(services):
    published = {
        (name, port["host_ip"]) for name, given in services.items() for port in given.get("ports", [])
    }

    assert published == {(name, "127.0.0.1") for name in ("api", "flower", "prometheus", "grafana")}
    assert not any("network_mode" in given for given in services.values())


def test_nothing_runs_as_root_or_can_gain_rights(services):
    image_user = re.findall(r"^USER (\w+)", DOCKERFILE, re.MULTILINE)[-1]

    for name, given in services.items():
        user = given.get("user", image_user if given["image"] == "svmq" else "root")
        assert user not in ("root", "0"), name
        assert (given["cap_drop"], given["security_opt"]) == (["ALL"], ["no-new-privileges:true"]), name


def test_whatever_keeps_running_is_checked_and_restarted(services):
    for name in services.keys() - ONE_OFF:
        assert (services[name]["restart"], "healthcheck" in services[name]) == ("unless-stopped", True), name


def test_workers_can_be_scaled_and_have_time_to_drain(services):
    worker = services["worker"]
    minutes, seconds = re.fullmatch(r"(\d+)m(\d+)s", worker["stop_grace_period"]).groups()

    assert not {"container_name", "hostname", "ports"} & worker.keys()
    assert 60 * int(minutes) + int(seconds) > Settings.model_fields["task_timeout"].default


def test_prometheus_and_grafana_start_only_under_their_profile(services):
    optional = {name for name, given in services.items() if given.get("profiles") == ["monitoring"]}

    assert optional == {"metrics-key", "prometheus", "grafana"}


def test_every_setting_exists_and_every_secret_is_a_mounted_file(services):
    known = {f"SVMQ_{name.upper()}" for name in Settings.model_fields.keys() - set(SECRETS)}
    known |= {f"SVMQ_{name.upper()}_FILE" for name in SECRETS}

    for given in services.values():
        mounted = {secret["target"] for secret in given.get("secrets", [])}
        for name, value in (image_environment() | given.get("environment", {})).items():
            assert name in known or not name.startswith("SVMQ_")
            assert value in mounted or not (name.endswith("_FILE") or "PASSWORD" in name), name


def test_secrets_are_private_differ_between_sites_and_survive_a_second_run(project, services, tmp_path):
    made = secrets_of(project)

    subprocess.run([project / "deploy" / "make-secrets.sh"], check=True, capture_output=True)
    set_up_project(tmp_path)

    assert secrets_of(project) == made
    assert {name for name, text in secrets_of(tmp_path).items() if text == made[name]} == {"svmq.env"}
    assert (project / "deploy" / "secrets").stat().st_mode & 0o077 == 0
    assert {secret["source"] for given in services.values() for secret in given.get("secrets", [])} <= set(
        made
    )


def test_the_images_user_owns_every_folder_that_it_writes(services):
    owned = re.search(r"install -d -o svmq -g svmq (.*)", DOCKERFILE)[1].split()
    ours = [given for given in services.values() if given["image"] == "svmq"]
    settings = image_environment()

    assert {volume["target"] for given in ours for volume in given.get("volumes", [])} <= set(owned)
    assert all(settings[name].startswith(tuple(owned)) for name in (*CACHES, "SVMQ_HOME", "SVMQ_STORAGE_URL"))


def test_the_build_is_given_what_it_needs_and_no_secret():
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {"pyproject.toml", "constraints.txt", project["project"]["readme"]}
    needed |= {*project["tool"]["setuptools"]["package-dir"].values(), *re.findall(r"deploy/\S+", DOCKERFILE)}

    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == needed


def test_grafana_is_pointed_at_the_dashboard_and_at_prometheus(services):
    folder = ROOT / "deploy" / "grafana"
    (source,) = yaml.safe_load((folder / "provisioning/datasources/prometheus.yml").read_text())[
        "datasources"
    ]
    (provider,) = yaml.safe_load((folder / "provisioning/dashboards/svmq.yml").read_text())["providers"]
    mounts = {volume["target"]: volume["source"] for volume in services["grafana"]["volumes"]}

    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert json.loads(Path(mounts[provider["options"]["path"]], "svmq.json").read_text())["uid"] == "svmq"


@pytest.mark.parametrize(
    "command",
    [
        "check config --syntax-only prometheus.yml",
        "check rules --lint-fatal rules.yml",
        "test rules rules_test.yml",
    ],
)
@pytest.mark.server
def test_promtool_accepts_the_configuration_and_the_rules(command):
    done = subprocess.run(
        [program("promtool"), *command.split()], cwd=PROMETHEUS, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_unit_test_and_is_in_the_manual():
    alerts = set(re.findall(r"alert: (\w+)", (PROMETHEUS / "rules.yml").read_text()))

    for path in (PROMETHEUS / "rules_test.yml", ROOT / "docs" / "monitoring.md"):
        assert set(re.findall(r"\bSvmq\w+", path.read_text())) == alerts
