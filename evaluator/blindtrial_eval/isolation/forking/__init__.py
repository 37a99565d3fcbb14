"""Starts sandboxes by copying a template: a process that has done its imports, and seen no data.

The template has run foreign code, so it is asked for nothing. At its fork point it is stopped for
good, and the first process of its sandbox makes every system call for it. A copy runs again only
once the kernel shows it confined, and it cannot tell that it is one: even its id is the same.

template      the caller's side: a template, and the sandbox of one copy
forker        the first process of the template's sandbox, which makes the copies
injection     system calls made in a stopped process
inspection    what a template may hold, and what a copy must be
namespaces    a copy's own namespaces and scratch space
"""
