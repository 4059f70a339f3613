"""Sweep models over environments and SNRs, test them in acoustic scenes, and count their false accepts."""

from slu.augmentation.noise import load_noise
from slu.augmentation.scenes import load_impulse_responses
from slu.evaluation.held_out import build_test_corpus
from slu.evaluation.model_noise import resolve_noise
from slu.evaluation.noise_sweep import read_non_command_sets, sweep_models, validate_same_data
from slu.reporting.evaluate_noise import build_error_link, build_plots, build_report
from slu.reporting.report import Report
from slu.reporting.warnings import describe_test_data
from slu.settings import FILM_MODEL_NAME, SELECTIVE_MODEL_NAME, EvaluateNoiseSettings
from slu.tracking import registry, runs
from slu.tracking.results import (
    log_child_report,
    log_confident_errors,
    log_data_tags,
    log_intent_plots,
    log_report,
    log_sweep_result,
)

DEFAULT_MODEL_NAMES = (FILM_MODEL_NAME, f"{FILM_MODEL_NAME}-baseline", SELECTIVE_MODEL_NAME)


def run_pipeline(settings: EvaluateNoiseSettings) -> Report:
    models = {}
    uris = settings.model or tuple(version.uri for version in registry.find_default_versions(*DEFAULT_MODEL_NAMES))
    for uri in uris:
        model, version = registry.load_model(uri, settings.cache_dir)
        models[str(version or uri)] = model
    if not settings.data:
        validate_same_data(models)
    runs.add_models_to_run_name(*models)
    log_audio = runs.has_local_artifacts() if settings.log_audio is None else settings.log_audio
    settings = resolve_noise(settings, next(iter(models.values())).card.provenance)
    settings = settings.model_copy(update={"model": uris, "log_audio": log_audio})
    runs.log_settings(**settings.model_dump(mode="json"))
    noise = load_noise(settings.noise)
    non_command_sets = read_non_command_sets(settings.non_commands, settings.cache_dir)
    room_responses = load_impulse_responses(settings.rooms)
    corpus = build_test_corpus(settings, list(models.values()))
    log_data_tags(corpus, noise)

    results = sweep_models(settings, models, corpus, noise, non_command_sets, room_responses)

    caption = describe_test_data(corpus, noise)
    child_run_ids, error_links = [], {}
    for name, result in results.items():
        with runs.start_run(name, settings) as run_id:
            child_run_ids.append(run_id)
            log_data_tags(corpus, noise)
            runs.log_parameters({"model": name})
            log_sweep_result(result)
            error_links[name] = log_confident_errors(result, noise, log_audio)
            log_intent_plots(result.model.card, result.test, caption, name)
            link = build_error_link(name, len(result.find_confident_errors()), error_links[name], log_audio)
            log_child_report(result.model.card, result.test, link)
    runs.log_plots(build_plots(results), caption)
    first_name, first_result = next(iter(results.items()))
    log_intent_plots(first_result.model.card, first_result.test, caption, first_name)
    return log_report(build_report(settings, results, corpus, noise, error_links, log_audio), child_run_ids)
