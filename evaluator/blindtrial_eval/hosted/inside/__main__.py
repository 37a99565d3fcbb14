"""The first process in the sandbox of a Python agent."""

# Imported before the supervisor says "ready", so a broken installation is not the agent's fault.
from blindtrial_eval.hosted.inside.runner import run
from blindtrial_eval.isolation.supervisor import supervise

if __name__ == "__main__":
    supervise(run)
