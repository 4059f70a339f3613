"""Compare ways to abstain on one model, and register a new version with the best."""

from slu.augmentation.noise import load_noise
from slu.evaluation.assessment import calibrate_and_test, evaluate_served_models
from slu.evaluation.comparison import compute_aurc_gaps
from slu.evaluation.held_out import build_calibration_corpus, find_trained_speakers
from slu.evaluation.label_validation import validate_labels
from slu.evaluation.model_noise import resolve_noise
from slu.models.transducer import build_ensemble, extract_network
from slu.reporting.calibrate import ENSEMBLE_NAME, build_plots, build_report
from slu.reporting.report import Report
from slu.reporting.warnings import describe_test_data
from slu.runtime.artifact.summary import SCORE_NAMES
from slu.settings import SELECTIVE_MODEL_NAME, CalibrateSettings
from slu.tracking import registry, runs
from slu.tracking.packaging import log_model
from slu.tracking.results import log_child_report, log_data_tags, log_intent_plots, log_report, register_model


def run_pipeline(settings: CalibrateSettings) -> Report:
    uri = settings.model or registry.find_default_versions(SELECTIVE_MODEL_NAME)[0].uri
    model, source_version = registry.load_model(uri, settings.cache_dir)
    name = source_version.name if source_version else model.card.provenance.name
    trained_speakers = find_trained_speakers(model.card.provenance, settings.cache_dir)
    model = model.replace_provenance(name=name, trained_speakers=trained_speakers)
    runs.add_models_to_run_name(source_version or name)
    runs.log_parameters({"model_read": source_version.uri if source_version else uri})  # Aliases move.
    max_risk = settings.max_risk or model.card.certificate.max_risk
    settings = resolve_noise(settings, model.card.provenance).model_copy(update={"model": uri, "max_risk": max_risk})
    runs.log_settings(**settings.model_dump(mode="json"))
    noise = load_noise(settings.noise)
    corpus = build_calibration_corpus(settings, model, registry.read_aliased_provenances(name))
    log_data_tags(corpus, noise)
    validate_labels(model, corpus, noise, settings.cache_dir)

    network = extract_network(model)  # A shared transducer would hide the differences between the scores.
    assessment = calibrate_and_test({name: network or model}, corpus, noise, max_risk, settings.cache_dir)[name]
    metrics = {method: result.compute_metrics() for method, result in assessment.by_method.items()}
    aurc_gaps = compute_aurc_gaps(assessment)
    ensembles = {}
    if network:
        ensemble = build_ensemble(model, assessment.served.model.card)
        ensembles = evaluate_served_models({ENSEMBLE_NAME: ensemble}, corpus, noise, max_risk, settings.cache_dir)
    served = ensembles.get(ENSEMBLE_NAME, assessment.served)

    child_run_ids = []
    results = {SCORE_NAMES[method]: result for method, result in assessment.by_method.items()} | ensembles
    for run_name, result in results.items():
        with runs.start_run(run_name, settings) as run_id:
            child_run_ids.append(run_id)
            log_data_tags(corpus, noise)
            runs.log_parameters({"score": result.model.card.calibration.method})
            runs.log_metrics(result.compute_metrics(), first_key="aurc")
            runs.log_table(result.test, "predictions.csv")
            log_child_report(result.model.card, result.test)
    runs.log_metrics(served.compute_metrics() | {"temperature": metrics["temperature"]["temperature"]})
    caption = describe_test_data(corpus, noise)
    runs.log_plots(build_plots(assessment, max_risk, name), caption)
    log_intent_plots(served.model.card, served.test, caption, name)

    version = register_model(log_model(served.model), served)
    report = build_report(assessment, ensembles, metrics, aurc_gaps, corpus, noise, version, source_version)
    return log_report(report, child_run_ids)
