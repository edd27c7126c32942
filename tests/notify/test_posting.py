"""Where a message goes, and what happens when it is not taken."""

import pytest

from pipeline_guardian.notify import posting
from tests.support.builders import bundle
from tests.support.notifications import BROKEN, KEY, MENDED, SECRET, actions, many_broken


@pytest.mark.parametrize(("refusal", "waited"), [(503, [1, 2]), ((429, {"Retry-After": "7"}), [7, 7])])
def test_a_busy_receiver_is_tried_again(refusal, waited, check, receiver, waits):
    receiver.answer = lambda body: refusal if receiver.attempts < 3 else 202
    assert (actions(check(BROKEN)), waits) == (["trigger"], waited)


@pytest.mark.parametrize(
    ("refusal", "attempts"),
    [(500, 4), (403, 1), (400, 1), ("hang", 1), ("drop", 1), ((429, {"Retry-After": "900"}), 1), ((302, {}), 1)],
)
def test_what_was_not_delivered_is_sent_by_the_next_run(refusal, attempts, check, receiver, monkeypatch):
    with monkeypatch.context() as patch:
        if refusal == "hang":
            patch.setattr(posting, "TIMEOUT", 0.2)
        receiver.answer = lambda body: refusal
        assert check(BROKEN, service="slack", code=3) == []
    # The sender may give up before the receiver has read the request.
    assert refusal != "hang" or receiver.hanging.wait(300)
    assert receiver.attempts == attempts
    assert "SLACK_WEBHOOK_URL did not take 1 message" in check.said
    receiver.answer = lambda body: 200
    assert [event["text"] for event in check(BROKEN, service="slack")] == ["HIGH: D.S.T is failing"]


def test_an_incident_that_came_and_went_during_an_outage_is_not_lost(check, receiver):
    receiver.answer = lambda body: 503
    assert check(BROKEN, code=3) + check(MENDED, code=3) == []
    receiver.answer = lambda body: 202
    assert actions(check(MENDED)) == ["trigger", "resolve"]


def test_one_refused_message_does_not_hold_up_the_others(check, receiver):
    receiver.answer = lambda body: 400 if body["payload"]["source"] == "D.S.T0" else 202
    assert [event["payload"]["source"] for event in check(bundle(many_broken(2)), code=3)] == ["D.S.T1"]


def test_settings_route_by_owner(check, receiver, tmp_path, monkeypatch):
    settings = '[objects.T1]\nowner = "Finance"\n[[routes]]\nowner = "finance"\nslack = "SLACK_URL_FINANCE"\n'
    (tmp_path / "pipeline-guardian.toml").write_text(settings)
    assert "SLACK_URL_FINANCE is not set" in str(check(BROKEN, service="slack", code=2))
    monkeypatch.setenv("SLACK_URL_FINANCE", f"{receiver.url}/finance")
    sent = {event["text"]: event["path"] for event in check(bundle(many_broken(2)), service="slack")}
    assert sent.items() > {"HIGH: D.S.T0 is failing": f"/{SECRET}", "HIGH: D.S.T1 is failing": "/finance"}.items()


def test_a_secret_in_place_of_a_variables_name_is_refused_unprinted(check, tmp_path):
    (tmp_path / "pipeline-guardian.toml").write_text(f'[[routes]]\nowner = "ETL"\npagerduty = "{KEY}"\n')
    check(BROKEN, code=2)
    assert "the name of an environment variable" in check.said


def test_a_value_that_is_no_url_is_refused_unprinted(check, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", SECRET)
    check(BROKEN, service="slack", code=2)
    assert "SLACK_WEBHOOK_URL does not hold a URL" in check.said
