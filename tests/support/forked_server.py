"""`blindtrial-server` in a fork of a process that has imported it, which saves seconds a start."""

import multiprocessing
import os
import sys


class ForkedServer:
    """Has as much of `subprocess.Popen` as tests use."""

    def __init__(self, arguments, env, log):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["blindtrial_server.cli", "blindtrial_server.serving"])
        reading, writing = context.Pipe(duplex=False)
        with reading, writing:
            self._process = context.Process(target=_main, args=(arguments, env, log, writing))
            self._process.start()
            self.stdout = os.fdopen(os.dup(reading.fileno()))
        self.pid, self.kill = self._process.pid, self._process.kill
        self.terminate = self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.poll()


def _main(arguments, env, log, output):
    from blindtrial_server.cli import main

    os.environ.clear()
    os.environ.update(env)
    os.dup2(output.fileno(), 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    sys.argv = list(map(str, arguments))
    main()
