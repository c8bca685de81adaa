"""Runs the gpt2 and resnet18 examples on real weights, beside the models of transformers."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
import safetensors.torch
import torch
import transformers
from PIL import Image

TOLERANCE = 1e-3
PROMPT = "In 1817,  Karl Drais didn't own a café;\n\nhe rode (quite fast!) to"

Finding = tuple[str, bool]


def download(model: str) -> str:
    files = ["config.json", "model.safetensors", "merges.txt", "vocab.json"]
    return str(huggingface_hub.snapshot_download(model, allow_patterns=files))


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def compared(what: str, ours: torch.Tensor, theirs: torch.Tensor) -> Finding:
    if ours.shape != theirs.shape:
        return f"{what} have shape {ours.shape}, not {theirs.shape}", False
    gap = float((ours - theirs).abs().max())
    return f"{what} differ by at most {gap:.1e}", gap <= TOLERANCE


def check_gpt2(program: Path, scratch: Path) -> Iterator[Finding]:
    folder, out = download("distilbert/distilgpt2"), scratch / "gpt2.pt"
    greedy = "--tokens", "12", "--temperature", "0"
    printed = run(program, folder, "--prompt", PROMPT, *greedy, "--logits", out)
    ours = torch.load(out)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.encode(PROMPT)
    yield f"the prompt is {len(prompt)} tokens", ours["tokens"].tolist()[: len(prompt)] == prompt
    yield (
        f"it goes on {printed[len(PROMPT) : -1]!r}",
        printed[:-1] == tokenizer.decode(ours["tokens"]),
    )
    model = transformers.GPT2LMHeadModel.from_pretrained(folder).eval()
    yield compared("logits", ours["logits"], model(ours["tokens"][None]).logits[0])


def resnet_logits(weights: Path, pixels: torch.Tensor) -> torch.Tensor:
    """From transformers' ResNet, which is timm's under other names."""
    renames = [
        (r"^(conv|bn)1", r"resnet.embedder.embedder.\g<1>"),
        (r"^layer(\d)\.", lambda m: f"resnet.encoder.stages.{int(m[1]) - 1}.layers."),
        (r"(conv|bn)(\d)", lambda m: f"layer.{int(m[2]) - 1}.{m[1]}"),
        (r"downsample\.(\d)", lambda m: "shortcut." + ["conv", "bn"][int(m[1])]),
        (r"\.conv\.", ".convolution."),
        (r"\.bn\.", ".normalization."),
        (r"^fc", "classifier.1"),
    ]
    state = safetensors.torch.load_file(weights)
    for pattern, replacement in renames:
        state = {re.sub(pattern, replacement, k): v for k, v in state.items()}  # type: ignore[call-overload]
    config = transformers.ResNetConfig(
        layer_type="basic",
        depths=[2, 2, 2, 2],
        hidden_sizes=[64, 128, 256, 512],
        num_labels=len(state["classifier.1.bias"]),
    )
    model = transformers.ResNetForImageClassification(config).eval()
    model.load_state_dict(state)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    return model(((pixels / 255 - mean) / deviation).permute(0, 3, 1, 2)).logits


def check_resnet18(program: Path, scratch: Path) -> Iterator[Finding]:
    folder = Path(download("timm/resnet18.a1_in1k"))
    images, tuned, out = scratch / "images.pt", scratch / "tuned.safetensors", scratch / "logits.pt"
    coarse = torch.rand(3, 3, 14, 14, generator=torch.Generator().manual_seed(0))
    smooth = torch.nn.functional.interpolate(coarse, size=224, mode="bilinear")
    pixels = (255 * smooth).byte().permute(0, 2, 3, 1)
    torch.save(pixels, images)
    run(program, folder, "--images", images, "--logits", out)
    theirs = resnet_logits(folder / "model.safetensors", pixels)
    yield compared("logits", torch.load(out), theirs)

    photos = scratch / "photos"
    for number, image in enumerate(pixels):
        (photos / str(number)).mkdir(parents=True)
        Image.fromarray(image.numpy()).save(photos / str(number) / "photo.png")
    run(program, folder, "--images", photos, "--logits", out)
    yield compared("logits of a folder", torch.load(out), theirs)
    run(program, folder, "--images", photos / "0/photo.png", "--logits", out)
    yield compared("logits of a PNG", torch.load(out), theirs[:1])

    printed = run(program, folder, "--fine-tune", "--count", "500", "--size", "64", "--save", tuned)
    accuracy = float(printed.split("accuracy")[1].split()[0])
    yield f"a new head gets {accuracy} of Fashion-MNIST right", accuracy > 0.6
    run(program, tuned, "--images", images, "--logits", out)
    yield compared("its logits", torch.load(out), resnet_logits(tuned, pixels))


def main(programs: Path) -> int:
    huggingface_hub.utils.disable_progress_bars()
    transformers.utils.logging.disable_progress_bar()
    passed = True
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        for name, check in ("gpt2", check_gpt2), ("resnet18", check_resnet18):
            for text, holds in check(programs / name, Path(scratch)):
                print(f"{'ok  ' if holds else 'FAIL'} {name}: {text}", flush=True)
                passed &= holds
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
