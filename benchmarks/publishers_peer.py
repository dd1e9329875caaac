"""The publishers' own implementations, run by an interpreter that has timm and transformers."""

import json
import sys
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from safetensors.torch import save_file

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def standardised(pictures, settings):
    values = (pictures / 255 - settings["mean"]) / settings["std"]
    return torch.from_numpy(values.astype(np.float32)).permute(0, 3, 1, 2)


def published(source, flatten=False):
    """The network as a function to what birds calls its features, and its input's settings."""
    if "dinov2" in source:
        model = transformers.AutoModel.from_pretrained(source).eval()

        def features(x):
            tokens = model(x).last_hidden_state
            return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)

        return model, features, IMAGENET
    if "detr" in source:
        model = transformers.DetrForObjectDetection.from_pretrained(source).eval()

        def guesses(x):
            found = model(x)
            return torch.cat([found.logits.softmax(-1), found.pred_boxes], -1).flatten(1)

        return model, guesses, IMAGENET
    model = timm.create_model(f"hf-hub:{source}", pretrained=True).eval()
    return model, pooled(model, flatten), model.pretrained_cfg


def pooled(model, flatten):
    def features(x):
        maps = model.forward_features(x)
        return maps.permute(0, 2, 3, 1).flatten(1) if flatten else maps.mean((2, 3))

    return features


def randomised(source, pictures):
    """timm's network with random weights, and batch norms fitted so that signals pass."""
    torch.manual_seed(0)
    model = timm.create_model(source.removeprefix("timm/"))
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.uniform_(0.1, 0.4)
            layer.bias.uniform_(0, 0.4)
    model.train()(standardised(pictures, model.pretrained_cfg))
    return model, pooled(model.eval(), False), model.pretrained_cfg


@torch.no_grad()
def main():
    for job in json.loads(sys.argv[1]):
        pictures = np.load(job["pictures"])
        if job["random"]:
            model, features, settings = randomised(job["source"], pictures)
            Path(job["random"]).mkdir(exist_ok=True)
            save_file(model.state_dict(), Path(job["random"], "model.safetensors"))
        else:
            _, features, settings = published(job["source"], job["flatten"])
        np.save(job["answer"], features(standardised(pictures, settings)).numpy())


if __name__ == "__main__":
    main()
