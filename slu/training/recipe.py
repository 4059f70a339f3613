"""The tuned hyperparameters of training, which every run logs. Those that users change are in the settings."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

from slu.augmentation.rooms import NEAR_AND_FAR_FIELD, NEAR_FIELD, ReverbRanges
from slu.data.clips import ClipKind
from slu.runtime.types import Decibels, Seconds
from slu.settings import TrainFilmSettings, TrainSelectiveSettings


@dataclass(frozen=True)
class AugmentationConfig:
    """The parameters of waveform augmentation.

    Probabilities are per example. A talker is background speech, and a pause is long padding at each end of a clip.
    """

    clean_probability: float = 0.22
    clean_probability_with_talker: float = 0.5
    low_snr_probability: float = 0.7
    low_snr_probability_with_pause: float = 0.3
    low_snr_range: tuple[Decibels, Decibels] = (-7, 8)
    high_snr_range: tuple[Decibels, Decibels] = (8, 25)
    talker_snr_range: tuple[Decibels, Decibels] = (3, 22)
    reverb_probability: float = 0.45  # for recordings, which already have their own reverberation
    simulated_room_probability: float = 0.5  # among reverberated examples
    reverb_ranges: ReverbRanges = NEAR_AND_FAR_FIELD  # for the rooms that are not simulated
    pause_probability: float = 0.26
    pause_probability_with_talker: float = 0.15
    max_pause_seconds: Seconds = 5.0


@dataclass(frozen=True)
class Recipe:
    # The training set. Recorded commands are repeated, up to `max_repeats` times, to reach `min_commands`.
    min_commands: int = 600
    max_repeats: int = 8
    # For the ratios of unrelated words and sentences, the number of commands is tripled, up to this limit.
    max_boosted_commands: int = 2500
    # The number of non-commands of each kind per command.
    non_command_ratios: Mapping[ClipKind, float] = field(
        default_factory=lambda: {
            ClipKind.WORD: 0.25,
            ClipKind.SENTENCE: 0.10,
            ClipKind.HARD_NEGATIVE: 0.10,
            ClipKind.SCRAMBLED: 0.13,
            ClipKind.EMBEDDED_KEYWORD: 0.20,
            ClipKind.NOISE: 0.04,
            ClipKind.OUT_OF_SCOPE: 0.20,
        }
    )
    # A classifier's odds of rejection, relative to those in the training set. Below 1, a competing intent is the more
    # likely cause of an abstention.
    rejection_odds: float = 0.6
    talker_probability: float = 0.3
    augmentation: AugmentationConfig = field(default_factory=AugmentationConfig)

    # The augmented copies of the training set whose Whisper features are cached.
    cached_seconds: int = 30_000
    second_opinion_seconds: int = 15_000
    min_copies: int = 3
    max_copies: int = 8

    lr: float = 2.5e-3
    batch_size: int = 48
    standardize_features: bool = False

    # Feature masking.
    channel_dropout: float = 0.1
    max_masked_bands: int = 12
    max_masked_frames: int = 10

    # The number of epochs. Among many intents, some tend to differ in one short word, such as "up" and "down", and
    # the network learns that late.
    training_seconds: int = 56_000  # of audio, over all epochs
    min_epochs: int = 10
    max_epochs: int = 30
    min_examples: int = 24_000
    examples_per_intent: int = 2000
    epoch_multiplier: float = 1.0  # applied to the result of the above; lower for a warm start
    checkpoint_start_fraction: float = 0.75  # of the epochs

    # Refitting the selection head.
    refit_seconds: int = 8000
    max_refit_fraction: float = 0.3  # of the examples in all epochs, so that a short run stays short
    refit_snr_range: tuple[Decibels, Decibels] = (-14.0, 8.0)
    refit_steps: int = 300

    def to_parameters(self) -> dict[str, object]:
        """Return the fields, and those of `augmentation` as a nested dict, under their `LOGGED_NAMES`."""
        return asdict(self, dict_factory=lambda items: {LOGGED_NAMES[name]: value for name, value in items})


# The name under which each field is logged. These must not change, so that runs of different releases are comparable.
LOGGED_NAMES = {
    # Recipe
    "min_commands": "least_commands",
    "max_repeats": "most_repeats",
    "max_boosted_commands": "commands_for_words",
    "non_command_ratios": "refusals",
    "rejection_odds": "refusal_odds",
    "talker_probability": "talker_share",
    "augmentation": "acoustics",
    "cached_seconds": "cached_seconds",
    "second_opinion_seconds": "second_opinion_seconds",
    "min_copies": "least_copies",
    "max_copies": "most_copies",
    "lr": "lr",
    "batch_size": "batch_size",
    "standardize_features": "standardised",
    "channel_dropout": "channel_dropout",
    "max_masked_bands": "widest_bands",
    "max_masked_frames": "longest_frames",
    "training_seconds": "heard_seconds",
    "min_epochs": "least_epochs",
    "max_epochs": "most_epochs",
    "min_examples": "least_examples",
    "examples_per_intent": "examples_per_intent",
    "epoch_multiplier": "epoch_share",
    "checkpoint_start_fraction": "checkpoint_from",
    "refit_seconds": "refit_seconds",
    "max_refit_fraction": "refit_share",
    "refit_snr_range": "refit_snrs",
    "refit_steps": "refit_steps",
    # AugmentationConfig
    "clean_probability": "clean_share",
    "clean_probability_with_talker": "clean_share_with_talk",
    "low_snr_probability": "loud_share",
    "low_snr_probability_with_pause": "loud_share_in_a_wait",
    "low_snr_range": "loud_snrs",
    "high_snr_range": "mild_snrs",
    "talker_snr_range": "talker_snrs",
    "reverb_probability": "room_share",
    "simulated_room_probability": "simulated_share",
    "reverb_ranges": "tails",
    "pause_probability": "wait_share",
    "pause_probability_with_talker": "wait_share_with_talk",
    "max_pause_seconds": "longest_wait",
}


def build_recipe(settings: TrainFilmSettings | TrainSelectiveSettings, sentences: bool) -> Recipe:
    """Return the recipe for `settings`: for a CTC model if `sentences` is true, and otherwise for a classifier."""
    recipe = Recipe()
    if settings.features == "logmel":
        recipe = _adapt_to_logmel(recipe)
    if isinstance(settings, TrainSelectiveSettings):
        recipe = replace(recipe, lr=1.5e-3)
    if sentences:
        recipe = _adapt_to_ctc(recipe, standardize_features=settings.features != "logmel")
    if settings.base:
        recipe = replace(recipe, epoch_multiplier=0.2, lr=recipe.lr / 5, standardize_features=False)
    return replace(recipe, lr=settings.lr or recipe.lr, batch_size=settings.batch_size or recipe.batch_size)


def _adapt_to_logmel(recipe: Recipe) -> Recipe:
    """Return `recipe` with longer training and milder augmentation, since a log-mel model has no pretrained encoder.

    Such a model also fails to generalize from synthetic non-commands to real ones, so it gets more scrambled speech.
    """
    return replace(
        recipe,
        non_command_ratios={**recipe.non_command_ratios, ClipKind.SCRAMBLED: 0.3, ClipKind.EMBEDDED_KEYWORD: 0.1},
        talker_probability=0.15,
        augmentation=AugmentationConfig(
            talker_snr_range=(8, 24),
            reverb_probability=0.25,
            pause_probability=0.04,
            pause_probability_with_talker=0.05,
            max_pause_seconds=4.0,
        ),
        training_seconds=140_000,
        max_epochs=60,
    )


def _adapt_to_ctc(recipe: Recipe, standardize_features: bool) -> Recipe:
    return replace(
        recipe,
        lr=2 * recipe.lr,
        batch_size=20,
        standardize_features=standardize_features,
        # Unrelated speech supplies the phonemes that the commands lack. Scrambled speech has no transcript.
        non_command_ratios={
            ClipKind.WORD: 0.35,
            ClipKind.SENTENCE: 0.15,
            ClipKind.HARD_NEGATIVE: 0.75,
            ClipKind.NOISE: 0.03,
            ClipKind.OUT_OF_SCOPE: 0.2,
        },
        talker_probability=Recipe.talker_probability,
        augmentation=AugmentationConfig(
            clean_probability_with_talker=0.3,
            low_snr_probability=0.55,
            low_snr_range=(-5, 8),
            talker_snr_range=(6, 24),
            reverb_probability=0.35,
            reverb_ranges=NEAR_FIELD,
            pause_probability=0.05,
            pause_probability_with_talker=0.3,
            max_pause_seconds=3.5,
        ),
        cached_seconds=20_000,
        training_seconds=recipe.training_seconds * 5 // 7,
        examples_per_intent=0,
        min_examples=40_000,
        refit_seconds=3000,
        refit_snr_range=(-8.0, 15.0),
    )
