"""The first process in the sandbox of a Python agent's template."""

from blindtrial_eval.hosted.inside.runner import run
from blindtrial_eval.isolation.forking.forker import supervise_template

if __name__ == "__main__":
    supervise_template(run)
