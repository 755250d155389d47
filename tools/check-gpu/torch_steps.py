"""Trains a small transformer on the GPU, and prints the median seconds that a step takes."""

import statistics
import sys
import time

import torch

WARM_UP_STEPS = 5


def main(seconds: float) -> None:
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU")
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(16, 256, 1024, device="cuda")

    def step() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    for _ in range(WARM_UP_STEPS):
        step()
    print("ready", flush=True)
    end = time.perf_counter() + seconds
    steps = [step()]
    while time.perf_counter() < end:
        steps.append(step())
    print(statistics.median(steps))


if __name__ == "__main__":
    main(float(sys.argv[1]))
