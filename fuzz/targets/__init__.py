"""The parsers as targets. Each gives its seeds, and a function that may raise only `InputError`.

A target imports the product itself, so that Atheris can watch it. What a parser accepts is then
used as the product would use it: a fault often shows only there.
"""

from fuzz.targets import bundles, competitions, steps, tables, uploads, workers

TARGETS = {
    target.__name__.replace("_", "-"): target
    for target in (
        *(steps.requests, steps.replies, steps.spaces),
        *(competitions.competition_file, competitions.competition_json, competitions.theta_table),
        *(tables.score_table, tables.score_arrays, tables.training_log, tables.roster),
        *(bundles.bundle_zip, bundles.bundle_files),
        *(uploads.upload_zip, uploads.upload_files, uploads.requirements, uploads.runtime_files),
        *(workers.worker_replies, workers.worker_description, workers.worker_outcomes),
    )
}
