from tests.support.chaos import FAULTS, withstand


def test_kills_and_cuts_change_no_score_lose_no_run_and_charge_once(tmp_path):
    tally = withstand(tmp_path, 8, seed=0, steps=1200)
    assert [tally[fault] for fault in FAULTS] == [2, 2, 2, 2]
