"""Writes docs/domains.md from the built-in domains' docstrings and parameters."""

from pathlib import Path

from blindtrial._local.catalogue import describe_domain, describe_spaces, spell
from blindtrial_envs.registry import domain_names, find_domain

PAGE = Path(__file__).parents[1] / "docs" / "domains.md"
OPENING = """\
# Domains

<!-- Written by scripts/write_domain_docs.py. Edit the domain's module, then run the script. -->

Each domain has the parameters in its table, and also
[those that every domain takes](competition-file.md#parameters-that-every-domain-takes).
`blindtrial domains NAME` prints the same text. For any other environment, see
[Your own environments](own-environments.md).
"""


def section(domain):
    described = describe_domain(domain)
    rows = [
        f"| `{p['name']}` | `{spell(p['default'])}` | {p['allowed']} | {p['doc']} |"
        for p in described["parameters"]
        if not p["common"]
    ]
    return "\n".join(
        [
            f"## {domain.name}\n\n{described['doc']}\n",
            f"{describe_spaces(domain)} `max_episode_steps` is {domain.max_episode_steps} "
            "by default.\n",
            "| Parameter | Default | Takes | Meaning |\n|---|---|---|---|",
            *rows,
            "",
        ]
    )


def page():
    domains = map(find_domain, domain_names())
    ours = [domain for domain in domains if domain.step.__module__.startswith("blindtrial_envs.")]
    return "\n".join([OPENING, *map(section, ours)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
