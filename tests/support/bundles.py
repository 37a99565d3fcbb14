"""Exports a competition's bundle, and checks it."""

import json
import zipfile

from tests.support.organizing import cli, cli_json, reveal
from tests.support.server import ok


def revealed_bundle(host, slug, folder):
    host.close_competition(slug)
    ok(reveal(host, slug))
    cli("export", slug, "--bundle", "--out", folder / "bundle.zip", env=host.env())
    return folder / "bundle.zip"


def manifest_of(bundle):
    with zipfile.ZipFile(bundle) as archive:
        return json.loads(archive.read("bundle.json"))


def verified(bundle, *flags):
    """The report of a bundle that verifies."""
    report = cli_json("verify", bundle, *flags)
    assert report["verdict"] == "verified"
    return report
