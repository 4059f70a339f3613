"""Train both models, calibrate, sweep and promote."""

from collections.abc import Callable
from typing import Any

from slu.pipelines import calibrate, evaluate_noise, promote, train_film, train_selective
from slu.reporting.main import build_report, format_step
from slu.reporting.report import Report
from slu.settings import ENTRY_POINTS, FILM_MODEL_NAME, SELECTIVE_MODEL_NAME, MainSettings
from slu.tracking import runs
from slu.tracking.results import log_report


def run_pipeline(settings: MainSettings) -> Report:
    runs.add_models_to_run_name(FILM_MODEL_NAME, SELECTIVE_MODEL_NAME)
    steps = []

    def run_step(step: str, pipeline: Callable[[Any], Report], **overrides: Any) -> Report:
        """Run the entry point `step` as a child run, with `overrides` and each given setting that it accepts."""
        settings_type = ENTRY_POINTS[step]
        shared_names = settings.model_fields_set & settings_type.model_fields.keys()
        step_settings = settings_type(**{name: getattr(settings, name) for name in shared_names} | overrides)
        with runs.start_run(step, step_settings):
            report = pipeline(step_settings)
        print(format_step(step, report), flush=True)
        steps.append((step, report))
        return report

    baseline, film = run_step("train_film", train_film.run_pipeline, name=FILM_MODEL_NAME).versions
    (selective,) = run_step("train_selective", train_selective.run_pipeline, name=SELECTIVE_MODEL_NAME).versions
    (calibrated,) = run_step("calibrate", calibrate.run_pipeline, model=selective.uri).versions
    run_step("evaluate_noise", evaluate_noise.run_pipeline, model=(film.uri, baseline.uri, calibrated.uri))
    promotions = {
        version: run_step("promote", promote.run_pipeline, model=version.uri) for version in (film, calibrated)
    }
    return log_report(build_report(steps, promotions))
