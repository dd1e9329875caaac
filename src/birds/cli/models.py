"""`birds models`."""

from birds.cli.common import Outcome, columns


def models() -> Outcome:
    """List the models that can be trained, with size, licence and source of weights."""
    from birds.backbones.registry import list_models

    result = list_models()
    rows = [("Model", "Weights", "Licence", "Source", "")] + [
        (
            model.name + " *" * (model.name == result.default),
            f"{model.megaparameters:5.1f} M",
            model.licence or "-",
            model.source or "from scratch",
            model.summary,
        )
        for model in result.models
    ]
    note = "* The default. Sources are on huggingface.co, and download at first use."
    return Outcome(result, [*columns(rows), note], f"birds train {result.default}")
