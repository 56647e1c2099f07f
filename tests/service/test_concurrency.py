import pytest

import gvf
from gvf.errors import Busy
from gvf.service.concurrency import ConcurrencyLimit


def test_a_request_past_the_cap_is_refused_and_a_failed_one_frees_its_place():
    places = ConcurrencyLimit(2, "exports under way")
    with pytest.raises(gvf.NotFound), places:
        raise gvf.NotFound("no such horde")
    with places, places, pytest.raises(Busy, match="has 2 exports under way"), places:
        pass
