"""What a user can ask of training."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from birds.backbones.registry import DEFAULT_MODEL, ModelSpec, get_model
from birds.core.errors import RequestError, unknown_name

RECIPES = ("default", "study")
AUGMENTATIONS = ("flip", "rotate", "crop", "noise")


@dataclass(frozen=True)
class TrainOptions:
    """None leaves a choice to the recipe."""

    model: str = DEFAULT_MODEL
    weights: str | Path | None = None
    seed: int = 0
    recipe: str = "default"
    fine_tune: bool = False
    fine_tune_layers: int | None = None  # The last N that have weights. Implies `fine_tune`.
    epochs: int | None = None  # The most that a phase in Keras may take.
    learning_rate: float | None = None  # Of the last phase, if that is in Keras.
    batch_size: int = 32
    augment: tuple[str, ...] | None = None
    class_weights: bool | None = None
    all_variants: bool = False  # For a frozen backbone too, which otherwise gets only a few.

    def __post_init__(self) -> None:
        if self.recipe not in RECIPES:
            raise unknown_name("recipe", self.recipe, RECIPES)
        for name in self.augment or ():
            if name not in AUGMENTATIONS:
                raise unknown_name("augmentation", name, (*AUGMENTATIONS, "none"))
        for name in ("fine_tune_layers", "epochs", "batch_size"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise RequestError(f"--{name.replace('_', '-')} must be 1 or more, not {value}.")
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise RequestError("--learning-rate must be above 0 and at most 1, such as 0.0001.")
        if self.spec.source is None and (self.tunes or self.weights):
            raise RequestError(
                f"{self.spec.name} is trained whole and from scratch, so it takes neither "
                "--fine-tune nor --weights. 'birds models' lists the pretrained ones."
            )

    def plain(self) -> dict[str, Any]:
        """For naming finished work, which an option that is not in use must not rename."""
        unused = () if self.all_variants else ("all_variants",)
        return {name: value for name, value in asdict(self).items() if name not in unused}

    @property
    def spec(self) -> ModelSpec:
        return get_model(self.model)

    @property
    def tunes(self) -> bool:
        return self.fine_tune or self.fine_tune_layers is not None

    @property
    def weights_path(self) -> Path | None:
        return Path(self.weights).expanduser() if self.weights else None
