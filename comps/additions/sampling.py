"""Chooses what each batch shows: objects, the network's own false alarms, and plain ground."""

from collections.abc import Callable

import numpy as np
import shapely
import torch

from comps.additions.augment import crop
from comps.additions.network import Features, Network
from comps.additions.split import BLOCK_PX
from comps.additions.tiles import MARGIN_PX, Tile

_OBJECT_SHARE, _ALARM_SHARE = 0.45, 0.35


class Sampler:
    """A spot is a row of tile, x, y and weight."""

    def __init__(self, tiles: list[Tile], crop_px: int, random: np.random.Generator) -> None:
        self.tiles, self.crop_px, self.random = tiles, crop_px, random
        self.objects = np.array(
            [
                (number, *shape.centroid.coords[0], kind)
                for number, tile in enumerate(tiles)
                for shape, kind in zip(tile.shapes[tile.own], tile.classes[tile.own], strict=True)
            ]
        ).reshape(-1, 4)
        kinds = self.objects[:, 3].astype(int)
        self.objects[:, 3] = np.bincount(kinds)[kinds] ** -0.5  # Rare classes show more often.
        self.alarms = np.zeros((0, 4))

    def batch(self, size: int) -> tuple[torch.Tensor, list[Features]]:
        spots = np.concatenate(
            [
                self._draw(self.objects, round(size * _OBJECT_SHARE)),
                # A handful of alarms would be learned by heart.
                self._draw(self.alarms, min(round(size * _ALARM_SHARE), len(self.alarms) // 20)),
            ]
        )
        anywhere = self.random.uniform(MARGIN_PX, MARGIN_PX + BLOCK_PX, (size - len(spots), 4))
        anywhere[:, 0] = self.random.integers(len(self.tiles), size=len(anywhere))
        crops = [
            crop(self.tiles[int(tile)], x, y, self.crop_px, self.random)
            for tile, x, y, _ in (*spots, *anywhere)
        ]
        return torch.from_numpy(np.stack([c[0] for c in crops])), [c[1] for c in crops]

    def _draw(self, spots: np.ndarray, count: int) -> np.ndarray:
        if not count or not len(spots):
            return spots[:0]
        return self.random.choice(spots, count, p=spots[:, 3] / spots[:, 3].sum())

    def mine(self, network: Network, in_time: Callable[[], bool]) -> None:
        """Look for false alarms while there is time. Older ones fade, but are not forgotten."""
        spots = [self.alarms * (1, 1, 1, 0.5)]
        inner = np.s_[MARGIN_PX : MARGIN_PX + BLOCK_PX]
        for number in self.random.permutation(len(self.tiles)):
            if not in_time():
                break
            tile, turns = self.tiles[number], int(self.random.choice([0, 2]))
            picture = np.rot90(tile.pixels[inner, inner], turns).copy()
            with torch.inference_mode():
                found = network(torch.from_numpy(picture)[None])[0][0]
            centres = found["boxes"].reshape(-1, 2, 2).mean(dim=1).cpu().numpy()
            centres = MARGIN_PX + (BLOCK_PX - centres if turns else centres)
            false = ~shapely.dwithin(shapely.union_all(tile.shapes), shapely.points(centres), 4)
            # The surest alarms are often objects that the labels missed, so weights are capped.
            weights = found["scores"].cpu().numpy().clip(max=0.5)
            spots.append(np.column_stack([np.full(len(centres), number), centres, weights])[false])
        self.alarms = np.concatenate(spots)
