"""`birds train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, SeedOption

if TYPE_CHECKING:
    from birds.train.training import Training

_MODEL_HELP = "One of 'birds models'. [default: dinov2-small]"

ModelArgument = Annotated[str | None, typer.Argument(metavar="MODEL", help=_MODEL_HELP)]
ModelOption = Annotated[str | None, typer.Option("--model", metavar="MODEL", help=_MODEL_HELP)]
WeightsOption = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="The model's weights, in place of the Hugging Face hub's."),
]
RecipeOption = Annotated[
    str, typer.Option(metavar="NAME", help="'study' takes the Swiss study's head and schedule.")
]
FineTuneOption = Annotated[
    bool, typer.Option("--fine-tune", help="Then train the backbone too; kept only if it helps.")
]
EpochsOption = Annotated[
    int | None, typer.Option(metavar="N", help="The most epochs of training or of fine-tuning.")
]


def train(
    model: ModelArgument = None,
    weights: WeightsOption = None,
    recipe: RecipeOption = "default",
    fine_tune: FineTuneOption = False,
    fine_tune_layers: Annotated[
        int | None, typer.Option(metavar="N", help="Fine-tune only the backbone's last N layers.")
    ] = None,
    epochs: EpochsOption = None,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="RATE", help="For fine-tuning, or else for training.")
    ] = None,
    batch_size: Annotated[int, typer.Option(metavar="N", help="Images in a training step.")] = 32,
    augment: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KINDS", help="Any of flip,rotate,crop,noise while training, or none."
        ),
    ] = None,
    class_weights: Annotated[
        bool | None,
        typer.Option(
            "--class-weights/--no-class-weights",
            help="Let every class count the same. [default: if one is 3 times another's size]",
        ),
    ] = None,
    all_variants: Annotated[
        bool,
        typer.Option("--all-variants", help="Use every variant with a frozen backbone too."),
    ] = False,
    seed: SeedOption = 0,
    project: ProjectOption = None,
) -> Outcome:
    """Train a classifier on the dataset."""
    from birds.train.options import TrainOptions
    from birds.train.training import train_model

    kinds = set(",".join(augment or ()).lower().replace(",", " ").split())
    options = TrainOptions(
        model=model or TrainOptions.model,
        weights=weights,
        seed=seed,
        recipe=recipe.lower(),
        fine_tune=fine_tune,
        fine_tune_layers=fine_tune_layers,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_size=batch_size,
        augment=tuple(sorted(kinds - {"none"})) if kinds else None,
        class_weights=class_weights,
        all_variants=all_variants,
    )
    result = train_model(project, options)
    return Outcome(result, summary(result), "birds evaluate")


def summary(result: "Training") -> list[str]:
    verb = "Already trained" if result.reused else "Trained"
    lines = [
        f"{verb} {result.run} on {result.train_images:,} images of {len(result.classes)} classes.",
        f"Accuracy: {result.train_accuracy:.1%} in training, {result.val_accuracy:.1%} on "
        f"{result.val_images:,} validation images.",
    ]
    if result.val_leaked:
        lines.append(f"{result.val_leaked:,} of those are leaked from training, so that flatters.")
    return [*lines, f"Model: {result.model_file}"]
