"""Move a version to production if it passes the gate."""

from slu.augmentation.noise import load_noise
from slu.evaluation.capabilities import find_lost_capabilities
from slu.evaluation.model_noise import resolve_noise
from slu.evaluation.promotion import CANDIDATE, PRODUCTION, build_promotion_corpus, evaluate_candidate
from slu.evaluation.summaries import add_key_suffix
from slu.reporting.promote import build_report
from slu.reporting.report import Report
from slu.reporting.warnings import describe_test_data
from slu.runtime.errors import UserError
from slu.settings import FILM_MODEL_NAME, SELECTIVE_MODEL_NAME, PromoteSettings
from slu.tracking import registry, runs
from slu.tracking.results import log_data_tags, log_intent_plots, log_report, record_promotion


def run_pipeline(settings: PromoteSettings) -> Report:
    if not (uri := settings.model):
        staged_versions = registry.find_default_versions(FILM_MODEL_NAME, SELECTIVE_MODEL_NAME)
        uri = max(staged_versions, key=lambda version: version.creation_timestamp).uri
    candidate, version = registry.load_model(uri, settings.cache_dir)
    if version is None:
        raise UserError(f"model: {uri} is no registered version; use models:/NAME/NUMBER or models:/NAME@ALIAS")
    runs.add_models_to_run_name(version)
    models, versions, lost_capabilities = {CANDIDATE: candidate}, {CANDIDATE: version}, {}
    if production_version := registry.get_version_by_alias(version.name, registry.PRODUCTION):
        models[PRODUCTION] = registry.load_model(production_version.uri, settings.cache_dir)[0]
        versions[PRODUCTION] = production_version
        lost_capabilities = find_lost_capabilities(models[PRODUCTION], candidate)
    settings = resolve_noise(settings, candidate.card.provenance)
    runs.log_settings(model=uri, noise=settings.noise)
    noise = load_noise(settings.noise)
    corpus = build_promotion_corpus(settings, models, lost_capabilities)
    log_data_tags(corpus, noise)

    result = evaluate_candidate(settings, models, lost_capabilities, corpus, noise)

    log_intent_plots(candidate.card, result.tests[CANDIDATE], describe_test_data(corpus, noise), str(version))
    for role, predictions in result.predictions.items():
        runs.log_metrics(add_key_suffix(result.compute_metrics(role), role))
        runs.log_table(predictions, f"predictions_{role}.csv")
    runs.set_tags({"candidate": version.uri, "promoted": str(result.is_approved).lower()})

    if result.is_approved:
        registry.promote_to_production(version)
    report = log_report(build_report(result, versions, corpus, noise))
    record_promotion(version, report)
    return report
