"""Training the network that a classifier runs when it is unsure: the baseline CNN, on the other size of Whisper."""

from dataclasses import replace

from slu.models.export import export_network
from slu.models.film import FilmNetwork
from slu.models.front_end import FrontEnd
from slu.settings import Features
from slu.training.augmenter import Augmenter
from slu.training.batches import BatchLoader
from slu.training.context import TrainingContext
from slu.training.examples import TrainingSet
from slu.training.loop import LossFunction
from slu.training.networks import create_film_network, fit_networks

SECOND_OPINION_NETWORK = "second_opinion"  # its key in a checkpoint
SECOND_OPINION_FEATURES: dict[Features, Features] = {"whisper": "whisper-base", "whisper-base": "whisper"}


def fit_second_opinion(context: TrainingContext, features: Features, loss: LossFunction) -> tuple[FilmNetwork, bytes]:
    """Train a network on `features` with the main network's clips and objective. Return it and its ONNX graph."""
    settings, main_loader = context.settings, context.loader
    recipe = main_loader.training_set.recipe
    recipe = replace(recipe, cached_seconds=recipe.second_opinion_seconds, standardize_features=not context.warm_start)
    front_end = FrontEnd(features, settings.encoder, settings.cache_dir)
    training_set = TrainingSet(main_loader.training_set.clips, recipe)
    loader = BatchLoader(training_set, Augmenter(context.noise, recipe.augmentation), main_loader.objective, front_end)
    second_context = replace(context, loader=loader)

    network = create_film_network("baseline", second_context, settings.seed)
    fit_networks(second_context, {SECOND_OPINION_NETWORK: network}, loss)
    return network, export_network(front_end.model, network, front_end.channels, ["logits"])
