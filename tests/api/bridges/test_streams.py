import gvf
from gvf.api.bridges.streams import Streams
from gvf.spec.validation import validate_spec

SPEC = {"time": {"rate": 10}, "signals": {"near": {"topic": "+/scan", "field": "ranges[0]"}}, "gvfs": []}


def test_a_message_that_breaks_the_reader_is_counted_and_the_next_is_learned(server, name):
    scan = {"ranges": [1], "range_min": 0, "range_max": 5}
    with gvf.connect(server.url) as client:
        horde = client.horde(name, SPEC)
        with horde.feed() as feed:
            streams = Streams(validate_spec(SPEC), feed)
            for k, message in enumerate([scan, scan | {"ranges": [10**400]}, scan, scan]):
                streams.receive("a/scan", lambda message=message: message, k / 10)
        assert (streams.reports.unreadable, horde.info()["steps"]) == ({"+/scan": 1}, 2)
