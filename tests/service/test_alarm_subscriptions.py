"""What a subscriber that is slow to read gets of alarms."""

import asyncio
import json

from gvf.service import alarm_subscriptions
from gvf.service.alarm_subscriptions import AlarmSubscriptions


def alarm(id, ending=None):
    return {"id": id, "stream": "s", "ending": ending}


async def heard(subscription):
    await asyncio.sleep(0)  # What was published reaches it.
    return [json.loads(event)["alarms"] for event in await subscription.next_events(60)]


def test_it_gets_each_alarm_in_its_latest_form_and_nothing_older_than_its_list():
    async def follow():
        subscriptions = AlarmSubscriptions()
        subscription = subscriptions.add(None)
        subscriptions.publish([alarm(1)])
        subscription.begin([alarm(1, "recovered")])
        for changes in ([alarm(2)], [alarm(3)], [alarm(2, "recovered")]):
            subscriptions.publish(changes)
        return await heard(subscription), await heard(subscription)

    assert asyncio.run(follow()) == ([[alarm(1, "recovered")]], [[alarm(2, "recovered"), alarm(3)]])


def test_one_that_falls_far_behind_is_ended(monkeypatch):
    monkeypatch.setattr(alarm_subscriptions, "_MOST_UNHEARD", 2)

    async def follow():
        subscriptions = AlarmSubscriptions()
        slow, quick = subscriptions.add(None), subscriptions.add(None)
        for id in range(5):
            subscriptions.publish([alarm(id)])
            assert await heard(quick) == [[alarm(id)]]
        return slow.has_ended, quick.has_ended

    assert asyncio.run(follow()) == (True, False)
