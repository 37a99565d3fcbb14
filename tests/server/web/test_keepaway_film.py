import html
import json
import re

from tests.support.pages import text_of
from tests.support.server import car_competition, ok


def test_a_keepaway_run_is_filmed_cycle_by_cycle(server, browse):
    task = {"domain": "keepaway", "episodes": None, "max_episode_steps": None, "theta": None}
    task |= {"seconds": 20, "score": "final", "probes": {"episodes": 1}}
    slug = server.create(car_competition(task))
    score = server.team(slug, "passers").run("keepaway-hand-coded", "test").scores["car"][3]
    server.close_competition(slug)
    ok(server.admin.post(f"/competitions/{slug}/reveal"))

    visitor = browse()
    assert "20 simulated seconds" in text_of(visitor.page(f"/competitions/{slug}"))
    assert "Seconds" in visitor.page(f"/competitions/{slug}/entry?entry=passers&stage=test")
    page = visitor.page(f"/competitions/{slug}/replay?entry=passers&lane=3")
    frames = json.loads(html.unescape(re.search("data-frames='(.*?)'", page)[1]))
    assert (len(frames), frames[-1][1]) == (round(10 * score) + 1, score)
