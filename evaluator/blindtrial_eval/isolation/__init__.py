"""Hosted play: submissions, and the sandbox in which each of their lanes is played.

packing, archive, contents             a submission as a zip
manifest, guessing                     which agent it holds
bubblewrap, mounts, syscalls           the sandbox: what an agent can see and ask of the kernel
private_code                           the organizers' code, which it must not see
process, watch, usage, pairing         one running sandbox, and the watch on its limits
players, channel, lane                 the agent inside as a player in the one play loop
"""
