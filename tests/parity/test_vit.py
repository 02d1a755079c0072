"""DINOv2 against timm and transformers, frozen and in training."""

import subprocess

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from test_resnet import channels_last, error, in_torch_layout, normalised, photographs, worst_row_error
from torchvision import transforms

TIMM = "vit_small_patch14_reg4_dinov2.lvd142m"
TRANSFORMERS = "dinov2-small"
SMALL = {"hidden_size": 384, "num_attention_heads": 6, "patch_size": 14, "image_size": 518}


def in_timm(weights, registers=True):
    """The network without registers is made from the one with them. Its table has a row for the class token."""
    state = load_file(weights)
    if not registers:
        state["pos_embed"] = torch.cat([state.pop("reg_token")[:, :1], state["pos_embed"]], 1)
    with torch.device("meta"):
        model = timm.create_model(f"vit_small_patch14{'_reg4' * registers}_dinov2", dynamic_img_size=True)
    model.load_state_dict(state, assign=True)
    return model.eval(), model


def in_transformers(weights, registers=False):
    """The network with registers is given random ones."""
    kind = transformers.Dinov2WithRegistersModel if registers else transformers.Dinov2Model
    model = kind.from_pretrained(None, config=kind.config_class(**SMALL), state_dict=load_file(weights))
    return model.eval(), lambda images: model(images).pooler_output


@pytest.mark.parametrize(
    ("library", "name", "registers", "size"),
    [(in_timm, TIMM, True, size) for size in (224, 112)]
    + [(in_transformers, TRANSFORMERS, False, size) for size in (224, 112)]
    + [(in_timm, TIMM, False, 42), (in_transformers, TRANSFORMERS, True, 49)],
)
def test_features_from_png_files(build, weights, library, name, registers, size, tmp_path):
    model, class_tokens = library(weights, registers)
    if registers != (name == TIMM):
        weights = tmp_path / "variant.pth"
        torch.save(model.state_dict(), weights)
    pictures = [p.crop(box) for p in photographs() for box in [(0, 0, 640, 427), (100, 50, 300, 250)]]
    pictures += [Image.new("RGB", (64, 64), colour) for colour in ("black", "white")]
    files = [tmp_path / "data" / str(i % 2) / f"{i}.png" for i in range(len(pictures))]
    for picture, file in zip(pictures, files, strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        picture.save(file)
    view = transforms.Compose([transforms.Resize((size, size)), normalised])
    with torch.no_grad():
        expected = class_tokens(torch.stack([view(picture) for picture in pictures]))

    def dren(*arguments):
        subprocess.run([build / "dren", *arguments, "--device", "cpu"], check=True)

    trunk = ["--weights", weights, "--size", str(size), "--fit", "whole", "--cache", tmp_path / "cache"]
    dren("train", tmp_path / "data", "--out", tmp_path / "run", "--recipe", "paper", "--epochs", "1", *trunk)
    for precision, bound in ("exact", 1e-3), ("fast", 1e-2):
        out = tmp_path / f"{precision}.npy"
        dren("embed", tmp_path / "run", *files, "--features", "--out", out, "--precision", precision)
        worst = worst_row_error(torch.from_numpy(np.load(out)), expected)
        print(name, registers, size, precision, worst)
        assert worst < bound
    (tmp_path / "run" / "model.safetensors").unlink()


@pytest.mark.parametrize("name", [TIMM])
def test_three_finetuning_steps(probe, weights):
    torch.manual_seed(0)
    crop = transforms.RandomResizedCrop(56)
    images = torch.stack([normalised(crop(photograph)) for photograph in photographs() * 2])
    labels = torch.arange(4) % 3
    model, _ = in_timm(weights)
    classifier = torch.nn.Linear(384, 3)
    ours = probe(
        "finetune", {"images": channels_last(images), "labels": labels, **classifier.state_dict(prefix="fc.")}, weights
    )

    adam = torch.optim.Adam([*model.parameters(), *classifier.parameters()], 1e-4, fused=True)
    for step in range(3):
        adam.zero_grad()
        loss = torch.nn.functional.cross_entropy(classifier(model(images)), labels)
        loss.backward()
        print(step, loss.item(), ours[f"loss{step}"].item())
        assert ours[f"loss{step}"].item() == pytest.approx(loss.item(), rel=1e-3)
        if step == 0:  # After it, the two runs' weights drift apart: see the ResNet's test.
            errors = [error(in_torch_layout(ours[f"gradient0.{k}"]), p.grad) for k, p in model.named_parameters()]
            print(np.median(errors), np.max(errors))
            assert np.max(errors) < 2e-4
        adam.step()
