"""Train the three-head transformer and register it."""

from slu.reporting.report import Report
from slu.reporting.train_selective import build_plots, build_report
from slu.reporting.warnings import describe_test_data
from slu.settings import TrainSelectiveSettings
from slu.tracking import runs
from slu.tracking.base_model import log_checkpoint
from slu.tracking.packaging import log_model
from slu.tracking.results import log_child_report, log_intent_plots, log_report, register_model
from slu.tracking.training_runs import log_training_result, prepare_training
from slu.training.assembly import evaluate_networks, select_served_models
from slu.training.networks import build_checkpoint, create_selective_loss, create_selective_network, fit_networks
from slu.training.selection import refit_selection_head


def run_pipeline(settings: TrainSelectiveSettings) -> Report:
    context = prepare_training(settings)

    network = create_selective_network(context, settings.seed)
    networks, loss = {"selective": network}, create_selective_loss(context, settings)
    curve = fit_networks(context, networks, loss)["selective"]
    parts = context.task.fit_recognizer(context, network, loss)
    log_checkpoint(build_checkpoint(context, {**networks, **parts.networks}))  # with the jointly trained selection head
    parts = refit_selection_head(context, network, parts)

    results = evaluate_networks(context, networks, parts)
    selection = select_served_models(context, results, ["selective"])
    result, served = results["selective"], selection.get_served("selective")

    log_training_result(context, result, curve, parts.metrics)
    for name in selection.results.keys() - results.keys():
        with runs.start_run(name, settings):
            ensemble = selection.results[name]
            log_training_result(context, ensemble, (), parts.metrics)
            log_child_report(ensemble.model.card, ensemble.test)
    caption = describe_test_data(context.corpus, context.noise)
    runs.log_plots(build_plots(result), caption)
    log_intent_plots(served.model.card, served.test, caption, selection.served_names["selective"])

    version = register_model(log_model(served.model), served)
    return log_report(build_report(context, parts.facts, selection, version))
