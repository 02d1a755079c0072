"""The trunks against torchvision's, frozen and in training."""

import itertools
import subprocess

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_sample_images
from torchvision import transforms

PAPER_WEIGHTS = ["resnet18.tv_in1k", "resnet50.tv_in1k"]
ALL_WEIGHTS = [*PAPER_WEIGHTS, "resnet18.a1_in1k", "resnet50.a1_in1k"]

normalised = transforms.Compose(
    [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


def photographs():
    return [Image.fromarray(pixels) for pixels in load_sample_images().images]


def torch_model(weights):
    model = getattr(torchvision.models, weights.name.split(".")[0])()
    model.load_state_dict(load_file(weights))
    return model


def last_maps(weights, images):
    with torch.no_grad():
        return torch.nn.Sequential(*list(torch_model(weights).children())[:-2]).eval()(images)


def channels_last(images):
    return images.permute(0, 2, 3, 1)


def in_torch_layout(tensor):
    return tensor.permute({1: (0,), 2: (1, 0), 3: (0, 1, 2), 4: (3, 2, 0, 1)}[tensor.dim()])


def error(actual, expected):
    assert actual.shape == expected.shape
    return float((actual - expected).norm() / expected.norm())


def worst_row_error(actual, expected):
    return np.max([error(*rows) for rows in zip(actual, expected, strict=True)])


@pytest.mark.parametrize(
    ("name", "height", "width"),
    [(name, 224, 224) for name in ALL_WEIGHTS]
    + [("resnet18.tv_in1k", *size) for size in [(32, 32), (97, 131), (320, 320)]]
    + [("resnet50.tv_in1k", 150, 150)],
)
def test_trunk_on_a_tensor(probe, weights, height, width):
    noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)
    pictures = [photograph.resize((width, height)) for photograph in photographs()]
    pictures += [Image.new("RGB", (width, height), colour) for colour in ("black", "white")] + [Image.fromarray(noise)]
    images = torch.stack([normalised(picture) for picture in pictures])
    expected = channels_last(last_maps(weights, images))

    maps = probe("trunk", {"images": channels_last(images)}, weights)
    errors = {path: worst_row_error(maps[path], expected) for path in ("autograd", "exact")}
    errors["fast"] = worst_row_error(maps["fast"].mean((1, 2)), expected.mean((1, 2)))
    print(weights.name, height, width, errors)
    assert errors["autograd"] < 1e-4
    assert errors["exact"] < 1e-4
    assert errors["fast"] < 1e-2


@pytest.mark.parametrize("name", PAPER_WEIGHTS)
def test_trunk_from_png_files(build, weights, name, tmp_path):
    files = []
    for label, photograph in enumerate(photographs()):
        (tmp_path / "data" / str(label)).mkdir(parents=True)
        for box in [(0, 0, 640, 427), (100, 50, 300, 250), (200, 100, 271, 258)]:
            files.append(tmp_path / "data" / str(label) / f"{box[0]}.png")
            photograph.crop(box).save(files[-1])
    view = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224), normalised])
    expected = last_maps(weights, torch.stack([view(Image.open(file)) for file in files])).mean((2, 3))

    def dren(*arguments):
        subprocess.run([build / "dren", *arguments, "--device", "cpu", "--precision", "exact"], check=True)

    trunk = ["--backbone", name.split(".")[0], "--weights", weights, "--cache", tmp_path / "cache"]
    dren("train", tmp_path / "data", "--out", tmp_path / "run", "--recipe", "paper", "--epochs", "1", *trunk)
    dren("embed", tmp_path / "run", *files, "--features", "--out", tmp_path / "features.npy")
    worst = worst_row_error(torch.from_numpy(np.load(tmp_path / "features.npy")), expected)
    print(weights.name, worst)
    assert worst < 1e-3


def break_relu_ties(network, bias_gradient):
    """Where a ReLU's input is within float32's error of 0, either slope is right, and such choices move the earlier
    gradients by 1%. This makes `network` choose as dren did, which shows in the gradient for the bias before it."""
    names = [name for name, _ in network.named_modules() if name.split(".")[-1].startswith("bn")]
    upcoming = itertools.cycle(names)

    def relu(_module, inputs, _output):
        x, name = inputs[0].detach(), next(upcoming)

        def backward(dy):
            dx = dy * (x > 0)
            for at in map(tuple, (x.abs() < 1e-4).nonzero().tolist()):
                gap = bias_gradient(name)[at[1]] - dx[:, at[1]].sum()
                other = dy[at] - dx[at]
                if abs(gap - (other - dx[at])) < abs(gap) / 2:
                    dx[at] = other
            return dx

        y = inputs[0].clone()
        y.register_hook(backward)
        return y + (x.relu() - x)

    for module in network.modules():
        if isinstance(module, torch.nn.ReLU):
            module.inplace = False
            module.register_forward_hook(relu)


@pytest.mark.parametrize("name", PAPER_WEIGHTS)
def test_three_finetuning_steps(probe, weights):
    torch.manual_seed(0)
    crop = transforms.RandomResizedCrop(64)
    images = torch.stack([normalised(crop(photograph)) for photograph in photographs() * 4])
    labels = torch.arange(8) % 5
    model = torch_model(weights)
    model.fc = torch.nn.Linear(model.fc.in_features, 5)
    given = {"images": channels_last(images), "labels": labels, **model.fc.state_dict(prefix="fc.")}
    ours = probe("finetune", given, weights)

    # Adam turns the rounding error of a gradient near zero into a full step, so independent runs drift apart: by 2% of
    # ResNet50's third loss. Each step is therefore taken with dren's gradients, once they have been compared.
    adam = torch.optim.Adam(model.double().parameters(), 1e-4)
    break_relu_ties(model, lambda norm: ours[f"gradient{step}.{norm}.bias"])
    for step in range(3):
        for key, parameter in model.named_parameters():
            start = in_torch_layout(ours[f"start{step}.{key}"])
            assert (start - parameter).abs().max() < 1e-6, key  # A hundredth of a step.
            parameter.data.copy_(start)
        model.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images.double()), labels)
        loss.backward()
        errors = []
        for key, parameter in model.named_parameters():
            gradient = in_torch_layout(ours[f"gradient{step}.{key}"])
            errors.append(error(gradient, parameter.grad))
            parameter.grad.copy_(gradient)
        adam.step()
        print(step, loss.item(), ours[f"loss{step}"].item(), np.median(errors), np.max(errors))
        assert ours[f"loss{step}"].item() == pytest.approx(loss.item(), abs=1e-5)
        assert np.max(errors[1:]) < 5e-5
        assert errors[0] < 1e-3  # A tie in the max pool moves the first convolution's gradient alone.

    for key, statistic in model.named_buffers():
        if "running" in key:
            assert error(ours[f"final.{key}"], statistic) < 1e-5, key
