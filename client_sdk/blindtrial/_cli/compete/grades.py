"""`blindtrial grades`."""

from blindtrial._cli.options import BoardStage, Slug
from blindtrial._cli.printing import print_rows, print_wrapped
from blindtrial._cli.server import Server


def grades(server: Server, slug: Slug, stage: BoardStage = None) -> None:
    """Show your grade, or on validation what you would earn. An organizer sees everyone's."""
    found = server.client.grades(slug, stage and stage.lower())
    server.exit_if_json(found)
    rows = (
        (
            *(own["student_id"] or "", own["team"] or ""),
            "" if own["points"] is None else f"{own['points']:g} of {own['out_of']:g}",
            *(own["status"], own["late_days_left"], own["reason"] * (len(found) > 1)),
        )
        for own in found
    )
    header = ["Id", "Team", "Points", "Status", "Late days left", "Reason" * (len(found) > 1)]
    print_rows(header, rows, empty="Nobody is enrolled.")
    if len(found) == 1:
        print_wrapped(found[0]["reason"])
