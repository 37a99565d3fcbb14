"""Says whether CHANGELOG.md announces a break.

It does if one entry under "## Unreleased" has an "Upgrade:" step, and has in backticks the names by
which a user knows the thing.

>>> names("- blindtrial.tune | takes seed=0 by default", gone=set())
('tune', 'seed')
>>> names("- blindtrial teams join | exists", gone={"blindtrial teams"})
('teams',)
"""

import re

_UNRELEASED = re.compile(r"^## +\[?Unreleased\b.*?$(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
_ENTRY_START = re.compile(r"^(?:[-*]|\d+\.|#+) ", re.MULTILINE)
_DETAIL = re.compile(r"(?:takes|needs|has) \**([\w-]+)")
_NOT_DETAILS = re.compile(
    r"at position|argument \d|has the code|needs (a body|(exclusive)?m(in|ax)\w* |pattern )", re.I
)


def unannounced(breaks, gone, changelog):
    """The breaks that no entry names, grouped by the names that their entry needs.

    `gone` holds the subjects of which no fact is left.
    """
    entries, missing = _entries(changelog), {}
    for line in breaks:
        wanted = names(line, gone)
        if not any(_words(" ".join(wanted)) <= words for words in entries):
            missing.setdefault(wanted, []).append(line)
    return missing


def what_to_write(missing):
    lines = [
        'For the rest, add to CHANGELOG.md, under "## Unreleased", an entry like each of these:'
    ]
    for wanted, breaks in missing.items():
        spans = " ".join(f"`{name}`" for name in wanted)
        lines += ["", f"- {spans}: what changed, and what users gain. Upgrade: what they must do."]
        lines += [f"    (for {line})" for line in breaks]
    return "\n".join(lines)


def names(line, gone):
    """What has gone altogether is named once, without its parts."""
    subject, _, fact = line[2:].partition(" | ")
    starts = (subject[: cut.start()] for cut in re.finditer(r"[. \[]|$", subject))
    if whole := next((start for start in starts if start in gone), None):
        return _subject_names(whole)
    fact = re.sub(r"^needs (query|path|header|cookie) ", "needs ", fact)
    detail = None if _NOT_DETAILS.search(fact) else _DETAIL.match(fact)
    if detail and re.fullmatch(r"[A-Z]\w*[a-z]\w*(\.\w+|\[\d*\])*", subject):
        return (detail[1],)  # users know a field, but not the name of its model
    return (*_subject_names(subject), *(detail.groups() if detail else ()))


def _subject_names(subject):
    if route := re.fullmatch(r"([A-Z]+ \S+)(?: (?:query|path|header|cookie) ([\w-]+))?.*", subject):
        return tuple(filter(None, (route[1].replace("/api/v1", ""), route[2])))
    if subject.startswith("the "):  # an agent, an id, a metric or a refusal
        return (subject.split()[-1],)
    if command := re.fullmatch(r"blindtrial(?:-server)? (.+)", subject):
        return (command[1],)
    return (re.split(r"[ \[]", subject.rpartition(".")[2])[0],)


def _entries(changelog):
    """The words in backticks of each entry that has an upgrade step."""
    section = _UNRELEASED.search(changelog)
    return [
        _words(" ".join(re.findall(r"`([^`]+)`", entry)))
        for entry in _ENTRY_START.split(section[1] if section else "")
        if re.search(r"Upgrade\W{0,2}:[\s*_]*[^\s*_]", entry)
    ]


def _words(text):
    return set(re.findall(r"[\w{}/-]+", text.replace("/api/v1", "")))
