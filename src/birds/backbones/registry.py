"""The models that `birds train` knows. Reading this imports no framework."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from birds.backbones.architectures.dinov2 import dinov2
from birds.backbones.architectures.plain import small_cnn, vgg16
from birds.backbones.architectures.residual import densenet, resnet
from birds.backbones.architectures.separable import efficientnetv2, mobilenetv3_minimal, xception
from birds.core.errors import unknown_name

# Every backbone has layers of these names: a spatial map for Grad-CAM, and its output. The
# output is that map flattened, or ends with the map's mean.
FEATURE_MAP = "feature_map"
FEATURES = "features"

# The mean and spread of red, green and blue that a network expects to be taken out.
Colours = tuple[tuple[float, ...], tuple[float, ...]]
IMAGENET: Colours = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SYMMETRIC: Colours = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))


@dataclass(frozen=True)
class Head:
    """Dense layers that belong to an architecture, and how they were trained."""

    hidden: tuple[int, ...]
    dropout: float = 0.0
    optimizer: str = "adam"
    learning_rate: float = 1e-3


@dataclass(frozen=True)
class ModelSpec:
    name: str
    summary: str
    megaparameters: float  # At 224 pixels, with the hidden layers of `head`.
    architecture: Callable[[Any, Any], Any]
    source: str | None = None  # A Hugging Face repository, or None to train from scratch.
    licence: str | None = "Apache-2.0"  # Of the weights.
    colours: Colours = IMAGENET
    head: Head | None = None  # None leaves the head to the training recipe.
    eight_bit: bool = False  # Whether its accuracy holds when it trains on 8-bit features.


def _scratch(
    name: str, summary: str, size: float, architecture: Callable[[Any, Any], Any], head: Head
) -> ModelSpec:
    return ModelSpec(name, summary, size, architecture, None, None, SYMMETRIC, head)


_VGG_HEAD = Head((4096, 4096), optimizer="sgd")
_SPECS = (
    ModelSpec(
        "dinov2-small", "accurate and quick; start here", 21.6,
        partial(dinov2, width=384), "facebook/dinov2-small", eight_bit=True,
    ),
    ModelSpec(
        "dinov2-base", "the larger DINOv2", 85.7,
        partial(dinov2, width=768), "facebook/dinov2-base",
    ),
    ModelSpec(
        "efficientnetv2l", "the Swiss study's best", 117.7,
        partial(
            efficientnetv2,
            widths=(32, 64, 96, 192, 224, 384, 640),
            depths=(4, 7, 7, 10, 19, 25, 7),
        ),
        "timm/tf_efficientnetv2_l.in21k_ft_in1k", colours=SYMMETRIC,
    ),
    ModelSpec(
        "efficientnetv2s", "the small EfficientNetV2", 20.3,
        partial(efficientnetv2, widths=(24, 48, 64, 128, 160, 256), depths=(2, 4, 4, 6, 9, 15)),
        "timm/tf_efficientnetv2_s.in21k_ft_in1k", colours=SYMMETRIC,
    ),
    ModelSpec(
        "resnet50", "the usual baseline", 23.6,
        partial(resnet, depths=(3, 4, 6, 3), bottleneck=True), "timm/resnet50.a1_in1k",
        eight_bit=True,
    ),
    ModelSpec(
        "resnet18", "the small ResNet", 11.2,
        partial(resnet, depths=(2, 2, 2, 2), bottleneck=False), "timm/resnet18.a1_in1k",
    ),
    ModelSpec(
        "vgg16", "VGG16, averaged", 14.7,
        partial(vgg16, flatten=False), "timm/vgg16.tv_in1k", "BSD-3-Clause",
    ),
    ModelSpec(
        "vgg16-original-head", "VGG16, flattened into dense 4096 twice", 134.3,
        partial(vgg16, flatten=True), "timm/vgg16.tv_in1k", "BSD-3-Clause", head=_VGG_HEAD,
    ),
    ModelSpec(
        "mobilenetv3-mini", "the fastest; for phones", 0.4,
        mobilenetv3_minimal, "timm/tf_mobilenetv3_small_minimal_100.in1k", colours=SYMMETRIC,
    ),
    ModelSpec(
        "densenet121", "densely connected", 7.0,
        partial(densenet, depths=(6, 12, 24, 16), growth=32), "timm/densenet121.tv_in1k",
    ),
    ModelSpec(
        "xception", "the aligned Xception-41", 25.0,
        xception, "timm/xception41.tf_in1k", colours=SYMMETRIC,
    ),
    _scratch(
        "base-cnn", "the Swiss study's baseline", 3.2,
        partial(small_cnn, widths=(32, 32, 32)), Head((128,)),
    ),
    _scratch(
        "vgg16-scratch", "VGG16 with its original head", 134.3,
        partial(vgg16, flatten=True), _VGG_HEAD,
    ),
    _scratch(
        "butterfly-cnn", "the butterfly study's first", 6.5,
        partial(small_cnn, widths=(128, 32, 16), pool_last=False), Head((128,)),
    ),
    _scratch(
        "butterfly-cnn-pooled", "the butterfly study's second", 0.1,
        partial(small_cnn, widths=(32, 64), dropout=0.1, flatten=False), Head((500,), 0.2),
    ),
    _scratch(
        "dog-cnn", "the dog-breed study's", 13.2,
        partial(small_cnn, widths=(32, 64, 128, 128), batch_norm=True, dropout=0.25),
        Head((512, 256)),
    ),
    _scratch(
        "cats-dogs-cnn", "the cats-and-dogs study's", 3.2,
        partial(small_cnn, widths=(32, 32, 64)), Head((64,), 0.5),
    ),
)  # fmt: skip

MODELS = {spec.name: spec for spec in _SPECS}
DEFAULT_MODEL = "dinov2-small"


@dataclass(frozen=True)
class ListedModel:
    name: str
    summary: str
    megaparameters: float
    licence: str | None
    source: str | None


@dataclass(frozen=True)
class ModelList:
    default: str
    models: list[ListedModel]


def list_models() -> ModelList:
    """What a user chooses a model by."""
    listed = [
        ListedModel(spec.name, spec.summary, spec.megaparameters, spec.licence, spec.source)
        for spec in _SPECS
    ]
    return ModelList(DEFAULT_MODEL, listed)


def get_model(name: str) -> ModelSpec:
    """The entry called `name`, in any letter case."""
    if name.lower() not in MODELS:
        raise unknown_name("model", name, MODELS)
    return MODELS[name.lower()]
