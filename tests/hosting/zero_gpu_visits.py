"""Run by test_zero_gpu.py: print a caption by each model named, as a ZeroGPU Space would."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import spaces.zero
import torch

from gnbias.data.pictures.images import open_image
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.pictures import example_pictures

moved, to = {}, torch.nn.Module.to


def move(module, *device, **options):
    """Modules stay on the CPU. It is noted which process sent each to CUDA."""
    if device != ("cuda",):
        return to(module, *device, **options)
    moved.update(dict.fromkeys(module.modules(), os.getpid()))
    print("moved at", "start" if os.getpid() == SERVER else "a visit", file=sys.stderr, flush=True)
    return module


def pretend_gpu(_uuid):
    """In the worker: only the modules that were sent to CUDA may run."""

    def check(module, _inputs):
        assert module in moved, f"{type(module).__name__} was left on the CPU"

    torch.cuda.get_device_capability = lambda _: (9, 0)
    torch.nn.modules.module.register_module_forward_pre_hook(check)


if __name__ == "__main__":
    SERVER, torch.nn.Module.to = os.getpid(), move
    spaces.zero.torch.init, spaces.zero.torch.move = pretend_gpu, lambda callback: None
    models, photo = ModelRegistry(None), open_image(example_pictures()["Photographer"].path)
    spaces.zero.startup()  # as launching the app does
    models.warm_up()
    with ThreadPoolExecutor(1) as visitors:
        for name in sys.argv[1:]:
            print("visit to", name, file=sys.stderr, flush=True)
            results = visitors.submit(list, models.captions(name, [photo, photo])).result()
            print(*(each.final for each in results))
