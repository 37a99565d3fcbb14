"""Environments in processes of their own, many to a worker.

hosts            where a server, a local command and `verify` run environments
batch, shard     a batch spread over workers; one worker's part, and its recovery by replay
pool, worker     the workers of this process; one of them, and its limits
launch           the command that starts one
sandboxes, pace  what it sees in the sandbox; whether local play gains from it
wire, inside     what passes between the two ends; the worker's own loop
"""
