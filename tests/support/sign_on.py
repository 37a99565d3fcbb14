"""A real OpenID Connect provider, `oidc-provider` from npm, for a server in this process."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.shared import missing

FOLDER = Path(__file__).with_name("provider")


@contextmanager
def provider_for(host):
    """Start one, point the server at it, and yield its issuer."""
    if not (shutil.which("node") and (FOLDER / "node_modules").exists()):
        missing("oidc-provider is not installed; .ci/run has the command.")
    command = ["node", FOLDER / "provider.mjs", f"{host.url}/sign-in/return"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            issuer = next(line for line in process.stdout if line.startswith("issuer ")).split()[1]
            settings = host.context.settings
            settings.oidc_issuer = issuer
            settings.oidc_client_id, settings.oidc_client_secret = "course", "test-secret"
            yield issuer
        finally:
            process.kill()
