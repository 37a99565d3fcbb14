"""Which columns of a roster hold what: in Canvas's and Moodle's exports, and in any other table.

Sources: Canvas's `doc/api/group_category_csv.md` and the headers of its class roster and gradebook;
Moodle's `user/action_redir.php` (participants) and `group/overview.php` (groups), in English.
"""

from dataclasses import dataclass

from blindtrial_eval.files.sheets import Sheet, plain_name

Names = tuple[str, ...]


@dataclass(frozen=True)
class RosterFormat:
    """Each field names columns, in order of preference. An export has all of its `marks`."""

    student_id: Names
    team: Names
    marks: Names = ()
    name: Names = ("name", "full_name", "student_name", "student")
    email: Names = ("email", "email_address", "e-mail", "e-mail_address", "mail")
    login: Names = ("login", "login_id", "sis_login_id", "username")
    canvas_id: Names = ()


FIRST_NAME = "first_name", "firstname", "given_name"
LAST_NAME = "last_name", "lastname", "surname", "family_name"
_TEAM = (
    *("team", "team_name", "group", "group_name", "groups"),
    *("team_id", "team_number", "team_#", "group_id", "group_number", "group_#"),
)
PLAIN = RosterFormat(
    student_id=(
        *("student_id", "studentid", "student_number", "student_no", "student_#", "id_number"),
        *("id", "student", "user_id"),
    ),
    team=_TEAM,
)
# A teacher who may not read SIS ids gets a file without them.
CANVAS_GROUPS = RosterFormat(
    marks=("canvas_user_id", "group_name"),
    student_id=("user_id", "login_id", "canvas_user_id"),
    team=("group_name",),
    canvas_id=("canvas_user_id",),
)
CANVAS_ROSTER = RosterFormat(
    marks=("student_name", "student_id", "student_sis_id"),
    student_id=("student_sis_id", "student_id"),
    team=_TEAM,
    canvas_id=("student_id",),
)
CANVAS_GRADEBOOK = RosterFormat(
    marks=("student", "id", "sis_login_id", "section"),
    student_id=("sis_user_id", "sis_login_id", "id"),
    team=_TEAM,
    canvas_id=("id",),
)
# Which of the three identities a file has is a setting of the site.
MOODLE = RosterFormat(student_id=("id_number", "username", "email_address"), team=_TEAM)

ROSTER_COLUMNS = (
    *(*PLAIN.student_id, *PLAIN.team, *MOODLE.student_id),
    *(*CANVAS_GROUPS.marks, *CANVAS_ROSTER.marks, *CANVAS_GRADEBOOK.marks),
)


def format_of(sheet: Sheet) -> RosterFormat:
    header = {plain_name(name) for name in sheet.header}
    for export in (CANVAS_GROUPS, CANVAS_ROSTER, CANVAS_GRADEBOOK):
        if header.issuperset(export.marks):
            return export
    named = "first_name" in header and not header.isdisjoint(LAST_NAME)
    other_ids = header.intersection(PLAIN.student_id).difference(MOODLE.student_id)
    is_moodle = named and not other_ids and not header.isdisjoint(MOODLE.student_id)
    return MOODLE if is_moodle else PLAIN
