"""A sandbox for code that is not ours. The caller says what runs in it, and within what limits.

bubblewrap, mounts, syscalls       what the code can see, and ask of the kernel
private_code                       the organizers' code on this machine, which it must not see
process                            one running sandbox: bytes go in and come out
watchdog, usage, cpu_affinity      hold it to its limits, and keep it on the caller's core
supervisor, tracer                 its first process, which starts the code and says how it ended
forking/                           starts a sandbox quickly, as a copy of a template
"""
