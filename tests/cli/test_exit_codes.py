from svmq.cli.exit_codes import exit_code_of
from svmq.wire.problems import PROBLEMS


def test_every_problem_that_the_api_can_send_has_its_documented_exit_code():
    assert {problem.name: exit_code_of(problem.error("")) for problem in PROBLEMS} == {
        "internal": 1,
        **dict.fromkeys(["usage", "unauthenticated", "forbidden", "conflict"], 2),
        **dict.fromkeys(["input", "not-found", "too-large"], 3),
        "job-failed": 4,
        "held": 5,
        **dict.fromkeys(["unavailable", "busy"], 6),
    }
