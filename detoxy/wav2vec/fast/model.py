"""fairseq's wav2vec 2.0, computed by the layers that the classifiers and decoders use."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
import torch
from fairseq.models.wav2vec import Wav2Vec2Model
from fairseq.modules import GradMultiply
from torch import Tensor

from detoxy.models.device import Device
from detoxy.models.layers.cnn import Cnn
from detoxy.models.layers.dropout import use_cheap_dropout
from detoxy.models.layers.transfer import send
from detoxy.models.layers.transformer import ContextNetwork, Dropouts
from detoxy.models.precision import autocast
from detoxy.wav2vec import names
from detoxy.wav2vec.architecture import transformers_config
from detoxy.wav2vec.fast.contrast import contrast, quantise
from detoxy.wav2vec.fast.masks import channel_mask, time_mask

CACHE_BYTES = 2 * 10**9


class _FrozenCnn:
    """Keeps each clip's frames for later epochs, until they fill `CACHE_BYTES` of memory."""

    def __init__(self, cnn: Cnn) -> None:
        self.cnn, self.room = cnn, CACHE_BYTES
        self.kept: dict[bytes, Tensor] = {}

    def frames(self, wave: Tensor) -> Tensor:
        key = hashlib.sha256(wave.numpy().data).digest()
        if (frames := self.kept.get(key)) is None:
            frames = self.cnn.packed(wave[None], [len(wave)])
            if frames.nbytes <= self.room:
                self.kept[key], self.room = frames, self.room - frames.nbytes
        return frames


class FastWav2Vec2(Wav2Vec2Model):
    """fairseq's modules hold the weights, so they start, are saved and are ordered as in its own model.

    The weights stay in fp32. `precision` is that of the matrix products.
    """

    def __init__(self, cfg: Any, precision: torch.dtype) -> None:
        super().__init__(cfg)
        self.precision = precision
        use_cheap_dropout(self)
        self.shape = transformers_config(cfg, "fairseq.model")
        known = names.prefixes(self.shape, ctc=False)
        self.renamed = {name: names.transformers_name(name, known) or "" for name in self.state_dict()}

    def _weights(self, part: str) -> dict[str, Tensor]:
        """Those of a part of the model, by the names that the layers give them."""
        start = f"wav2vec2.{part}."
        found = ((ours, theirs) for ours, theirs in self.renamed.items() if theirs.startswith(start))
        return {theirs.removeprefix(start): self.get_parameter(ours) for ours, theirs in found}

    # These two are made at the first pass, when the weights have been loaded and moved.
    @cached_property
    def _context(self) -> ContextNetwork:
        dropouts = Dropouts(self.cfg.dropout, self.cfg.attention_dropout, self.cfg.activation_dropout)
        with torch.device("meta"):
            network = ContextNetwork(self.shape, dropouts)
        network.load_state_dict(self._weights("encoder"), assign=True)
        return network

    @cached_property
    def _frozen(self) -> _FrozenCnn:
        return _FrozenCnn(self._cnn())

    def _cnn(self) -> Cnn:
        device = Device(self.mask_emb.device, self.precision)
        return Cnn(self.shape, self._weights("feature_extractor"), False, device)

    def _features(self, source: Tensor, samples: list[int], whole_clips: bool) -> tuple[Tensor, list[int]]:
        """The CNN's frames end to end, and how many each clip has."""
        if self.feature_grad_mult > 0:
            cnn = self._cnn()
            features = GradMultiply.apply(cnn.packed(source, samples).float(), self.feature_grad_mult)
            return features, list(map(cnn.frames, samples))
        with torch.no_grad():
            cnn = self._frozen.cnn
            # Crops are never the same twice, and a GPU would have to wait for its frames.
            if whole_clips and source.is_cpu:
                clips = (wave[:count] for wave, count in zip(source, samples, strict=True))
                features = torch.cat([self._frozen.frames(clip) for clip in clips])
            else:
                features = cnn.packed(source, samples)
        return features.float(), list(map(cnn.frames, samples))

    def _mask(self, frames: Tensor, inside: Tensor, padded: bool) -> tuple[Tensor, Tensor | None]:
        """`frames` under their masks, and which were masked in time. `inside` is false on padding."""

        def across_channels(frames: Tensor) -> Tensor:
            if self.mask_channel_prob <= 0:
                return frames
            kept = send(~channel_mask(self.cfg, len(inside), frames.shape[1]), frames.device)
            return frames * kept.index_select(0, send(inside.nonzero()[:, 0], frames.device))

        masked = None
        if self.mask_channel_before:
            frames = across_channels(frames)
        if self.mask_prob > 0:
            masked = time_mask(self.cfg, inside, padded)[inside]
            frames = torch.where(send(masked, frames.device)[:, None], self.mask_emb, frames)
        return frames if self.mask_channel_before else across_channels(frames), masked

    def _contextualise(self, frames: Tensor, lengths: list[int], rows: Tensor | None = None) -> Tensor:
        network, rate = self._context, self.encoder.layerdrop
        if network.training != self.training:
            network.train(self.training)
        skipped = np.flatnonzero(np.random.random(len(network.blocks)) <= rate).tolist() if rate > 0 else []
        with autocast(frames.device, self.precision):
            output: Tensor = network(frames, lengths, skipped if self.training else (), rows)
        return output

    def forward(
        self,
        source: Tensor,
        padding_mask: Tensor | None = None,
        mask: bool = True,
        features_only: bool = False,
        layer: None = None,
    ) -> dict[str, Any]:
        """`padding_mask` is best left on the host, and the one that is returned is there too."""
        samples = [source.shape[1]] * len(source)
        if padding_mask is not None:
            samples = [len(row) - int(np.count_nonzero(row)) for row in padding_mask.cpu().numpy()]
        features, lengths = self._features(source, samples, whole_clips=features_only)
        inside = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        normalised = frames = self.layer_norm(features)
        if self.post_extract_proj is not None:
            with autocast(source.device, self.precision):
                frames = self.post_extract_proj(frames).float()
        frames, masked = self.dropout_input(frames), None
        if mask:
            frames, masked = self._mask(frames, inside, padded=min(samples) < source.shape[1])
        if features_only:
            frames = self._contextualise(frames, lengths)
            places = send(inside.flatten().nonzero()[:, 0], source.device)
            batch = frames.new_zeros(inside.numel(), frames.shape[1]).index_copy_(0, places, frames)
            return {"x": batch.unflatten(0, inside.shape), "padding_mask": ~inside, "layer_results": []}
        # Only masked frames are predicted, and every clip has equally many.
        assert masked is not None
        rows = send(masked.nonzero()[:, 0], source.device)
        predictions = self.final_proj(self._contextualise(frames, lengths, rows))
        vectors, codes, metrics = quantise(
            self.quantizer, self.dropout_features(normalised.index_select(0, rows))
        )
        by_clip = (
            each.unflatten(0, (len(source), -1)) for each in (predictions, self.project_q(vectors), codes)
        )
        logits = contrast(*by_clip, distractors=self.n_negatives) / self.logit_temp
        return {"x": logits.permute(2, 0, 1), "features_pen": features.square().mean(), **metrics}
