"""Register a model of the pretrained transducer and the user's sentences, with no training."""

from slu.augmentation.noise import load_noise
from slu.evaluation.pretrained import build_pretrained_model, build_quick_corpus, read_build_inputs, run_quick_test
from slu.models.transducer import prepare_transducer
from slu.reporting.build import build_report
from slu.reporting.report import Report
from slu.reporting.warnings import describe_test_data
from slu.settings import BuildSettings
from slu.tracking import registry, runs
from slu.tracking.packaging import log_model
from slu.tracking.results import log_data_tags, log_intent_plots, log_predictions, log_report, register_model
from slu.tts.language import prepare_sentences, print_notices


def run_pipeline(settings: BuildSettings) -> Report:
    runs.add_models_to_run_name(settings.name)
    registry.validate_registry(settings.name)
    inputs = read_build_inputs(settings)
    sources = prepare_sentences(inputs.sources.apply_lexicon(settings.lexicon), uses_transducer=True)
    inputs = inputs._replace(sources=sources, grammar=sources.grammar or inputs.grammar)
    print_notices(sources)
    noise = load_noise(settings.noise)
    corpus = build_quick_corpus(settings, inputs)
    log_data_tags(corpus, noise)

    prepare_transducer(inputs.grammar, settings.cache_dir)
    model = build_pretrained_model(settings, inputs, corpus, noise)
    result = run_quick_test(model, corpus, noise, settings.cache_dir)

    runs.log_parameters({"architecture": model.card.provenance.architecture})
    runs.log_metrics(result.compute_metrics(), first_key="accuracy")
    log_predictions(result)
    log_intent_plots(model.card, result.test, describe_test_data(corpus, noise))

    version = register_model(log_model(model), result)
    return log_report(build_report(result, corpus, noise, version))
