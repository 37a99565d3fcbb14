"""What lands here must keep working for ever, so a change to this list is deliberate."""

import blindtrial

NAMES = """
AgentError BlindtrialError BudgetSpent Client InputError RefusedError Result Step Task
UnreachableError compare compare_curves evaluate make make_vec tune
"""
CLIENT = "add_team close close_competition competition create leaderboard run"


def test_the_public_names_are_these_and_all_load():
    assert dir(blindtrial) == sorted(NAMES.split())
    for name in blindtrial.__all__:
        assert getattr(blindtrial, name).__doc__


def test_the_client_has_these_methods():
    assert [name for name in dir(blindtrial.Client) if name[0] != "_"] == CLIENT.split()
