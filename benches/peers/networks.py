"""cheap2rich's networks and their training, in lean PyTorch.

Windows are built once, the frozen LF outputs are cached, and Adam is fused.
"""

import math
from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LAGS, LATENT, MAX_SHIFT = 25, 32, 10


def mlp(widths: list[int], activation: nn.Module) -> nn.Sequential:
    layers = [
        part
        for a, b in zip(widths, widths[1:], strict=False)
        for part in (nn.Linear(a, b), activation)
    ]
    return nn.Sequential(*layers[:-1])


def adam(parameters: Iterable[Tensor], rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(parameters, rate, fused=True)


def descend(optimiser: torch.optim.Adam, loss: Tensor, clip: bool = False) -> None:
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    if clip:
        nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], 1.0, foreach=True)
    optimiser.step()


def warp(base: Tensor, shift: Tensor) -> Tensor:
    cells = base.shape[1]
    place = torch.arange(cells, device=base.device) + shift
    left = place.floor()
    index = left.long() % cells
    return torch.lerp(base.gather(1, index), base.gather(1, (index + 1) % cells), place - left)


class Encoder(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.lstm, self.norm = nn.LSTM(inputs, LATENT, 2, dropout=0.1), nn.LayerNorm(LATENT)

    def forward(self, windows: Tensor) -> Tensor:
        latents: Tensor = self.norm(self.lstm(windows)[0][-1])
        return latents


class Hf(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, sensors: int, cells: int) -> None:
        super().__init__()
        self.main, self.lags = Encoder(3 * sensors), nn.LSTM(3 * sensors, LATENT)
        self.attention = mlp([LATENT, 64, LAGS], nn.Tanh())
        self.decoder = mlp([LATENT, 128, 128, cells], nn.ReLU())
        self.shift = mlp([LATENT, 128, cells], nn.ReLU())
        self.amplitude = mlp([LATENT, 64, cells], nn.ReLU())
        self.gamma = nn.Parameter(torch.tensor(0.5))

    def forward(self, embedded: Tensor) -> Tensor:
        weights = self.attention(self.main(embedded)).softmax(1)
        z = (self.lags(embedded)[0] * weights.T[..., None]).sum(0)
        moved = warp(self.gamma * self.decoder(z), MAX_SHIFT * self.shift(z).tanh())
        return (0.5 * F.softplus(self.amplitude(z)) + 0.5) * moved


def windows_of(readings: Tensor) -> Tensor:
    """[lag, window, sensor], for every full window."""
    return readings.unfold(0, LAGS, 1).permute(2, 0, 1).contiguous()


def embed(windows: Tensor, lf_at_sensors: Tensor) -> Tensor:
    second = windows[2:] - 2 * windows[1:-1] + windows[:-2]
    second = torch.cat([second[:1], second, second[-1:]])
    return torch.cat([windows - lf_at_sensors, torch.gradient(windows, dim=0)[0], second], 2)


class Paper:
    """The paper's recipe, on readings and a prior that are scaled to [0, 1]."""

    def __init__(self, at: Tensor, cells: int, batch: int) -> None:
        self.at, self.batch, self.cutoff = at, batch, len(at) // 2
        self.encoder = Encoder(len(at)).to(at.device)
        self.decoder = mlp([LATENT, 128, 128, cells], nn.ReLU()).to(at.device)
        self.generator = mlp([LATENT, 64, 64, LATENT], nn.LeakyReLU(0.2)).to(at.device)
        self.hf = Hf(len(at), cells).to(at.device)
        weight, bias = list(self.generator.parameters())[-2:]
        weight.data.mul_(0.1)
        bias.data.zero_()

    def batches(self, count: int) -> tuple[Tensor, ...]:
        return tuple(torch.randperm(count, device=self.at.device).split(self.batch))

    def train(self, readings: Tensor, prior: Tensor, effort: float) -> None:
        epochs = [math.ceil(effort * count) for count in (300, 400, 500, 200)]
        shown = prior[: math.ceil(0.8 * len(prior))]
        simulated, real = windows_of(shown[:, self.at]), windows_of(readings)
        self.fit_shred(simulated, shown[LAGS - 1 :], epochs[0])
        with torch.no_grad():
            latents = self.encoder(simulated), self.encoder(real)
        self.fit_gan(*latents, epochs[1])
        lf = self.lf(real)[:, self.at]
        lesson = embed(real, lf), real[-1] - lf
        self.fit_hf(*lesson, epochs[2], epochs[2] // 5, 0.1)
        self.fit_hf(*lesson, epochs[3], epochs[3] // 2, 0.01)
        self.hf.eval()

    def fit_shred(self, windows: Tensor, states: Tensor, epochs: int) -> None:
        optimiser = adam([*self.encoder.parameters(), *self.decoder.parameters()], 1e-3)
        for _ in range(epochs):
            for rows in self.batches(len(states)):
                descend(
                    optimiser,
                    F.mse_loss(self.decoder(self.encoder(windows[:, rows])), states[rows]),
                )
        self.encoder.eval()

    def fit_gan(self, simulated: Tensor, real: Tensor, epochs: int) -> None:
        judge = mlp([LATENT, 64, 64, 1], nn.LeakyReLU(0.2)).to(real.device)
        of_judge, of_generator = (
            adam(judge.parameters(), 1e-4),
            adam(self.generator.parameters(), 1e-4),
        )
        for _ in range(epochs):
            for ours, theirs in zip(
                self.batches(len(simulated)), self.batches(len(real)), strict=False
            ):
                fake = simulated[ours] + self.generator(simulated[ours])
                descend(
                    of_judge,
                    F.softplus(-judge(real[theirs])).mean()
                    + F.softplus(judge(fake.detach())).mean(),
                )
                descend(of_generator, F.softplus(-judge(fake)).mean())

    def fit_hf(
        self, embedded: Tensor, residuals: Tensor, epochs: int, warm_up: int, sparsity: float
    ) -> None:
        optimiser = adam(self.hf.parameters(), 1e-3)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=50)
        limit = 3 * residuals.abs().mean()
        for epoch in range(epochs):
            weight = sparsity * min(max(epoch - warm_up, 0) / (0.5 * max(epochs - warm_up, 1)), 1)
            losses = []
            for rows in self.batches(len(residuals)):
                hf = self.hf(embedded[:, rows])
                misfit = F.mse_loss(hf[:, self.at], residuals[rows])
                loss = misfit + (hf.abs().mean() - limit).relu().square()
                if weight > 0:
                    loss = loss + weight * self.spectral_penalty(hf)
                descend(optimiser, loss, clip=True)
                losses.append(misfit.detach())
            plateau.step(torch.stack(losses).mean().item())

    def spectral_penalty(self, hf: Tensor) -> Tensor:
        sizes = torch.fft.rfft(hf).abs()
        band, rest = sizes[:, : self.cutoff + 1], sizes[:, self.cutoff + 1 :].square().sum(1)
        energy = band.square().sum(1) + 1e-8
        penalty: Tensor = (band.sum(1) / energy.sqrt() + 100 * rest / (energy + rest)).mean()
        return penalty

    def lf(self, windows: Tensor) -> Tensor:
        with torch.no_grad():
            z = self.encoder(windows)
            ring = self.decoder(z + self.generator(z))
            low: Tensor = torch.fft.irfft(torch.fft.rfft(ring)[:, : self.cutoff + 1], ring.shape[1])
        return low

    def reconstruct(self, readings: Tensor) -> Tensor:
        padded, parts = torch.cat([readings[:1].expand(LAGS - 1, -1), readings]), []
        with torch.inference_mode():
            for first in range(0, len(readings), 512):
                windows = windows_of(padded[first : first + 512 + LAGS - 1])
                lf = self.lf(windows)
                parts.append(lf + self.hf(embed(windows, lf[:, self.at])))
        return torch.cat(parts)


class Corrector(nn.Module):  # type: ignore[misc, unused-ignore]
    """One of the twin recipe's two networks, from [row, 18, cell] features."""

    def __init__(self) -> None:
        super().__init__()
        sizes = [(18, 1), (32, 2), (32, 4), (32, 1)]
        self.layers = nn.ModuleList(nn.Conv1d(inputs, 32, 5, dilation=gap) for inputs, gap in sizes)
        self.head = nn.Conv1d(32, 4, 1)

    def forward(self, features: Tensor) -> Tensor:
        # One wide wrap costs less than one at each layer.
        hidden = F.pad(features, (16, 16), mode="circular")
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        heads, waves = self.head(hidden), features[:, 1]
        moved = warp(waves, 3 * F.softsign(heads[:, 3])) - waves
        return torch.cat([heads[:, :2] + moved[:, None], heads[:, 2:3]], 1)

    def fit(self, features: Tensor, misses: Tensor, steps: int) -> None:
        optimiser = adam(self.parameters(), 1e-3)
        for _ in range(steps):
            rows = torch.randint(len(features), (16,), device=features.device)
            outputs = self(features[rows])
            squares, log = (outputs[:, :2] - misses[rows]).square(), outputs[:, 2].clamp(-6, 6)
            surprise = (squares[:, 1].detach() + 1e-6).sqrt() * (-log).exp() + log
            descend(
                optimiser, (squares[:, 1] + 0.1 * squares[:, 0] + 0.1 * surprise).mean(), clip=True
            )
