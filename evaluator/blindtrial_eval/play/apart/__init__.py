"""Keeps an agent's lanes from sharing what they learn, as hosted play does with its sandboxes.

An agent plays its lanes *together* in the caller's process, which is fast and keeps its side
effects. *Twins*, which are copies of the agent in other processes, are shown a few of those lanes.
If a twin ever acts otherwise, the lanes are played *apart*, each in a process of its own.

    guard       decides between the two, for one run
    tryout      rehearses copies before a remote run
    twins       checks lanes that are together
    fused       checks those that play inside the engine's loop
    solitary    the player of lanes that are apart
    history     the steps that twins and solitary agents are shown
    copies      one copy of the agent, as the caller sees it
    template    starts the copies, from the agent as it was before the run
    inside      one copy of the agent, from within
    entropy     gives a twin the entropy that its lane had
    muting      keeps a twin from printing and writing
    leftovers   what earlier runs changed in the caller's process
"""
