"""Write MobileNetV4-small as ONNX, for `benchmarks.pipeline`. Needs timm, onnx and onnxscript."""

import sys

import timm
import torch

network = timm.create_model(
    "mobilenetv4_conv_small.e2400_r224_in1k", pretrained=True, num_classes=20
)
torch.onnx.export(network.eval(), (torch.zeros(1, 3, 224, 224),), sys.argv[1], external_data=False)
