"""Metrics and logs."""

import math
import time
from collections import Counter
from itertools import count

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.hordes import ROBOT, counter, feed, robot_transitions
from tests.support.processes import wait_for
from tests.support.specs import many, with_a_runaway


def scrape(server, horde):
    """Values by the metric's name and its other labels' values."""
    samples = (s for family in text_string_to_metric_families(server.http.get("/metrics").text) for s in family.samples)
    return {(s.name, *s.labels.values()): s.value for s in samples if s.labels.pop("horde", None) == horde}


def test_statistics_agree_with_the_api(server, client, name):
    horde = client.horde(name, ROBOT)
    before = time.time()
    predictions = horde.send(robot_transitions(1500))["predictions"]
    metrics, gvfs = scrape(server, name), horde.gvfs()
    assert before <= metrics["gvf_prediction_timestamp_seconds", "default"] <= time.time()
    assert {gvf: metrics["gvf_prediction", gvf, "default"] for gvf in predictions} == predictions
    errors = ("prediction_error", "relative_error", "coverage", "td_error")
    for key in (*errors, "trace_norm", "follow_on", "ess", "ess_fraction"):
        values = [known["stats"][key] for known in gvfs]
        assert [metrics.get((f"gvf_{key}", known["name"])) for known in gvfs] == values
        known = [value for value in values if value is not None]
        assert [metrics[f"gvf_horde_{key}", quantile] for quantile in "01"] == [min(known), max(known)]


def test_intervals_and_trust_agree_with_the_api(server, client, name):
    noise = {"name": "noise", "cumulant": "noise", "gamma": 0, "learner": {"kind": "td"}}
    spec = with_a_runaway(counter()) | {
        "signals": {"x": {}, "noise": {}},
        "features": [{"kind": "raw", "signals": ["x"]}],
    }
    spec["gvfs"] = [*spec["gvfs"], noise, noise | {"name": "good", "cumulant": "x"}]
    horde, rng = client.horde(name, spec), np.random.default_rng(0)
    horde.send([{"next_obs": {"x": 2 + math.sin(k / 20), "noise": rng.normal()}} for k in range(1000)])
    metrics, answers = scrape(server, name), horde.predictions(detail=True)
    assert [answers[gvf]["trust"] for gvf in ("good", "noise", "runaway")] == ["good", "weak", "none"]
    for gvf, answer in answers.items():
        got = [metrics.get((f"gvf_prediction_{key}", gvf, "default")) for key in ("low", "high", "trusted")]
        assert got == [answer["low"], answer["high"], answer["trust"] == "good"]
    counted = {trust: metrics["gvf_answers", "default", trust] for trust in ("good", "weak", "none")}
    assert counted == Counter(answer["trust"] for answer in answers.values())


def test_a_faulty_sensor_and_a_clock_that_jumps_are_counted_and_the_sensor_is_logged(server, client, name):
    horde, clock = client.horde(name, counter() | {"signals": {"x": {}, "t": {}}, "time": "t", "screen": True}), count()

    def send(readings):
        horde.send([{"next_obs": {"x": x, "t": next(clock) % 150}} for x in readings], stream="arm")
        metrics = scrape(server, name)
        return [metrics[f"gvf_{key}",] for key in ("faulty_readings_total", "faulty_signals", "clock_jumps_total")]

    assert send([*np.sin(np.arange(100)), 1e30]) == [1, 0, 0]
    assert send([1e30] * 9) == [10, 1, 0]
    wait_for(lambda: f'"signal faulty" horde={name} count=1 names="x of arm"' in server.log, "the fault", 20)
    assert send(np.sin(np.arange(50))) == [10, 0, 1]
    wait_for(lambda: f'"signal no longer faulty" horde={name}' in server.log, "the recovery", 20)


def test_faults_and_storage_are_counted(server, client, name):
    horde = client.horde(name, with_a_runaway(counter(cumulant="log(x)")))
    horde.send(feed(*[1, 2] * 30, -1, -1, -1))
    horde.send(feed(1, 1, seq=5) + feed(1, seq=100))
    horde.pause()
    metrics = scrape(server, name)
    want = {"skipped_steps_total": 3, "duplicates_total": 2, "gaps_total": 1, "diverged_gvfs": 1, "paused": 1}
    want |= {"journal_entries": 4, "streams": 1, "gvfs": 2, "checkpoint_failures_total": 0}
    assert {key: metrics[f"gvf_{key}",] for key in want} == want
    assert (metrics["gvf_diverged", "runaway"], metrics["gvf_diverged", "y"]) == (1, 0)
    assert math.isnan(metrics["gvf_prediction", "runaway", "default"])

    before = time.time()
    server.http.post(f"/v1/hordes/{name}/checkpoint").raise_for_status()
    horde.remove_gvf("runaway")
    metrics = scrape(server, name)
    assert metrics["gvf_journal_entries",] == 1
    assert before <= metrics["gvf_checkpoint_timestamp_seconds",] <= time.time()
    assert [key for key in metrics if "runaway" in key] == []


def test_the_number_of_series_is_bounded_and_quantiles_cover_the_rest(server, client, name):
    sizes = []
    for gvfs, streams in ((101, 110), (1001, 150)):
        horde = client.horde(f"{name}{gvfs}", many(gvfs))
        horde.send(feed(*[0, 1] * 10))
        for stream in range(streams):
            horde.step({"x": 0}, stream=f"s{stream}")
        sizes.append(len(metrics := scrape(server, horde.name)))
        client.delete(horde.name)
    assert sizes[0] == sizes[1] < 5000
    quantiles = [metrics["gvf_horde_td_error", quantile] for quantile in ("0", "0.1", "0.5", "0.9", "1")]
    assert quantiles == pytest.approx(np.array([0, 100, 500, 900, 1000]))


def test_replacements_and_ages_of_searched_features(server, client, name):
    units = {"kind": "ltu", "signals": ["x"], "count": 20, "search": {"rate": 0.005, "every": 10}}
    horde = client.horde(name, counter(learner={"kind": "td"}) | {"features": [{"kind": "bias"}, units]})
    horde.send(feed(*np.random.default_rng(0).random(46)))
    metrics = scrape(server, name)
    assert metrics["gvf_features_replaced_total",] == 4
    assert [metrics["gvf_feature_age_steps", quantile] for quantile in ("0", "0.5", "1")] == [5, 45, 45]


def test_marked_gvfs_alone_have_series(server, client, name):
    horde = client.horde(name, many(200))
    horde.put_gvf({"name": "g150", "watch": True})
    horde.send(feed(0, 1))
    assert [key[1] for key in scrape(server, name) if key[0] == "gvf_prediction"] == ["g150"]


def test_each_event_is_logged_once_and_no_transition_is(server, client, name):
    def lines():
        return [line for line in server.log.splitlines() if f"horde={name}" in line]

    def logged(words):
        wait_for(lambda: any(words in line for line in lines()), words, 20)

    horde = client.horde(name, with_a_runaway(counter(cumulant="log(x)")))
    horde.send(feed(*[1, 2, -1] * 30) + feed(1, seq=1000))
    logged(f'level=error event="gvf diverged" horde={name} count=1 names=runaway')
    for _ in range(100):
        horde.step({"x": -1})
    horde.remove_gvf("runaway")
    horde.pause()
    logged("learning paused")
    logged("spec changed")
    logged("no longer diverged")
    assert sorted(line.split('"')[1] for line in lines()) == [
        "gvf began to skip steps",
        "gvf diverged",
        "gvf no longer diverged",
        "horde created",
        "learning paused",
        "spec changed",
        "stream started",
        "transitions were lost",
    ]
