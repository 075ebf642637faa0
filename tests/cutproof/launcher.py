"""Runs the real `cutproof` program in forks of one interpreter, since its imports cost more than a short check."""

import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

LONGEST_SECONDS = 120


class Launcher:
    def __init__(self):
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([sys.executable, "-P", __file__], stdin=pipe, stdout=pipe, text=True)

    def run(self, words, cwd):
        with tempfile.TemporaryDirectory() as folder:
            outputs = [f"{folder}/stdout", f"{folder}/stderr"]
            print(json.dumps([words, str(cwd), dict(os.environ), outputs]), file=self._process.stdin, flush=True)
            code = int(self._process.stdout.readline())
            assert code != -signal.SIGALRM, f"cutproof took more than {LONGEST_SECONDS} s"
            return subprocess.CompletedProcess(words, code, *(Path(file).read_text() for file in outputs))

    def close(self):
        self._process.communicate()


def become_the_command(words, cwd, environment, outputs):
    signal.alarm(LONGEST_SECONDS)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, file in enumerate([os.devnull, *outputs]):
        with open(file, "w+b") as stream:
            os.dup2(stream.fileno(), descriptor)
    sys.argv = ["cutproof", *words]
    import_module("cutproof.__main__").main()
    sys.exit()


def serve():
    gc.disable()
    # What `check` imports. Anything else is still imported by the command that needs it.
    import_module("cutproof.cli.reporting")
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        child = os.fork()
        if not child:
            become_the_command(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve()
