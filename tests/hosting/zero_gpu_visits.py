"""Run by test_zero_gpu.py: print a caption by each model named, as a ZeroGPU Space would."""

import sys
from concurrent.futures import ThreadPoolExecutor

import spaces.zero
import torch

from gnbias.data.pictures.images import open_image
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.pictures import example_pictures


def pretend_gpu(_uuid):
    """In the worker: modules stay on the CPU, but only those that were sent to CUDA may run."""
    moved, to = set(), torch.nn.Module.to

    def move(module, *device, **options):
        if device != ("cuda",):
            return to(module, *device, **options)
        moved.update(module.modules())
        return module

    def check(module, _inputs):
        assert module in moved, f"{type(module).__name__} was left on the CPU"

    torch.nn.Module.to = move
    torch.nn.modules.module.register_module_forward_pre_hook(check)


if __name__ == "__main__":
    spaces.zero.torch.init, spaces.zero.torch.move = pretend_gpu, lambda callback: None
    models, photo = ModelRegistry(None), open_image(example_pictures()["Photographer"].path)
    models.warm_up()
    spaces.zero.startup()  # as launching the app does
    with ThreadPoolExecutor(1) as visitors:
        for name in sys.argv[1:]:
            print(visitors.submit(models.caption, name, photo).result().final)
