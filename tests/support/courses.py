"""A small class in a series of its own."""

import itertools

from tests.support.organizing import brief_competition
from tests.support.server import Team, ok

_numbers = itertools.count()

CLASS = [
    {"student_id": "s101", "team": "Owls", "name": "Lovelace, Ada", "email": "ada@example.edu"},
    {"student_id": "s102", "team": "Owls", "name": "Grace Hopper", "email": "grace@example.edu"},
    {"student_id": "s103", "team": "Bats", "name": "Alan Turing", "email": "alan@example.edu"},
]


class Course:
    """`slug` is its first assignment. `tokens` are by name for teams, by id for people."""

    def __init__(self, host, students=CLASS, **file):
        self.host, self.series, self.tokens = host, f"course-{next(_numbers)}", {}
        self.slug = self.assign(**file)
        self.enrol(students)

    def assign(self, **file):
        return self.host.create(brief_competition(series=self.series, **file))

    def enrol(self, students, **more):
        done = ok(self.post("roster", students=students, **more))
        new = [(team["name"], team["token"]) for team in done["teams"]]
        new += [(person["student_id"], person["token"]) for person in done["people"]]
        self.tokens |= {holder: token for holder, token in new if token}
        return done

    def post(self, path, **body):
        return self.host.admin.post(f"/competitions/{self.slug}/{path}", json=body or None)

    def player(self, holder, slug=None):
        return Team(self.host, slug or self.slug, holder, self.tokens[holder])

    def teams(self, slug=None):
        """Each team's students."""
        listed = ok(self.host.admin.get(f"/competitions/{slug or self.slug}/teams"))["items"]
        return {team["name"]: team["students"] for team in listed}


def add_staff(host, series=None, role="organizer"):
    """Return their token."""
    body = {"name": f"{role} {next(_numbers)}", "series": series, "role": role}
    return ok(host.admin.post("/organizers", json=body))["token"]
