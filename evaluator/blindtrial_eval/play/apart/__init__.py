"""Keeps an agent's lanes from sharing what they learn, as hosted play does with its sandboxes.

An agent plays its lanes *together* in the caller's process, which is fast and keeps its side
effects. *Twins*, which are copies of the agent in other processes, are shown a few of those lanes.
If a twin ever acts otherwise, the lanes are played *apart*, each in a process of its own.

    guard, precheck    decide between together and apart: during a run, and before a remote one
    twins, fused       check lanes that are together; `fused` those inside the engine's loop
    lane_processes     plays lanes that are apart
    history            the past steps, which a new copy must be shown
    copies, inside     one copy of the agent: from the caller's side, and from its own
    template, links    start copies from the agent as it was before the run, and talk to them
    muting             keeps a twin from printing and writing
    leftovers          takes back, for the copies, what earlier runs taught the agent
"""
