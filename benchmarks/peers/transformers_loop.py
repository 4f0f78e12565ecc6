"""What a user would write in place of `tetra-study detect FOLDER`: `same` runs our detector, `whole` all of DINOv2."""

import sys

import torch
from transformers import Dinov2Config, Dinov2Model

from tetra_study.detectors.foundation import BothHalves
from tetra_study.faces.images import find_images, read_image
from tetra_study.faces.reading import FaceReader, window
from tetra_study.sources import shipped_weights, weights_file

which, folder = sys.argv[1:]
weights, reader = weights_file("dinov2"), FaceReader(checked=False)
if which == "same":
    network = BothHalves(weights, shipped_weights("dinov2-tuning.safetensors"))
else:
    shape = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    network = Dinov2Model.from_pretrained(weights.parent, config=shape)
has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

for file in find_images(folder):
    pixels = torch.tensor(window(reader.face_in(read_image(file)))).permute(2, 0, 1)[None].float()
    with torch.inference_mode(), torch.autocast("cpu", enabled=has_bfloat16):
        network(pixels if which == "same" else torch.nn.functional.interpolate(pixels / 255, (224, 224)))
