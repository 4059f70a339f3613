"""Train the CNN three ways, compare the variants, and register the better FiLM model and the baseline."""

from slu.evaluation.comparison import build_gain_metrics, compute_accuracy_gains
from slu.evaluation.summaries import compute_headline_metrics
from slu.models.film import VARIANTS
from slu.reporting.report import Report
from slu.reporting.train_film import build_plots, build_report
from slu.reporting.warnings import describe_test_data
from slu.settings import TrainFilmSettings
from slu.tracking import runs
from slu.tracking.base_model import log_checkpoint
from slu.tracking.packaging import log_model
from slu.tracking.results import log_child_report, log_intent_plots, log_report, register_model
from slu.tracking.training_runs import log_training_result, prepare_training
from slu.training.assembly import evaluate_networks, select_served_models
from slu.training.networks import build_checkpoint, create_film_loss, create_film_network, fit_networks

FILM_VARIANTS = ("film", "film_snr")


def run_pipeline(settings: TrainFilmSettings) -> Report:
    context = prepare_training(settings)

    networks = {variant: create_film_network(variant, context, settings.seed) for variant in VARIANTS}
    loss = create_film_loss(context, settings)
    curves = fit_networks(context, networks, loss)
    parts = context.task.fit_recognizer(context, networks["baseline"], loss)
    log_checkpoint(build_checkpoint(context, {**networks, **parts.networks}))

    results = evaluate_networks(context, networks, parts)
    best_variant = min(FILM_VARIANTS, key=lambda variant: results[variant].tuning_aurc)
    best, baseline = results[best_variant], results["baseline"]
    gains = {variant: compute_accuracy_gains(results[variant].test, baseline.test) for variant in FILM_VARIANTS}
    selection = select_served_models(context, results, ["baseline", best_variant])
    served = selection.get_served(best_variant)

    child_run_ids, model_uris = [], {}
    for name, result in selection.results.items():
        with runs.start_run(name, settings) as run_id:
            child_run_ids.append(run_id)
            log_training_result(context, result, curves.get(name, ()), parts.metrics)
            if name in selection.served_names.values():
                model_uris[name] = log_model(result.model)
            log_child_report(result.model.card, result.test)
    caption = describe_test_data(context.corpus, context.noise)
    runs.log_plots(build_plots(context, results, best_variant, networks[best_variant]), caption)
    log_intent_plots(served.model.card, served.test, caption, selection.served_names[best_variant])
    runs.log_metrics(compute_headline_metrics(best.test, settings.max_risk) | build_gain_metrics(gains))

    versions = [register_model(model_uris[name], selection.results[name]) for name in selection.served_names.values()]
    return log_report(build_report(context, parts.facts, selection, gains, best_variant, versions), child_run_ids)
