"""Sounds whose every sample is known, in the files that users bring."""

import errno
import os

import av
import numpy as np
import soundfile

from detoxy.audio.decode import Damage, play
from detoxy.audio.source import Source


def tone(frequency, seconds=1.0, rate=16000, level=0.5):
    return (level * np.sin(2 * np.pi * frequency * np.arange(round(seconds * rate)) / rate)).astype("float32")


def noise(seconds, rate=16000, seed=0):
    """Noise that 16 bits hold exactly."""
    return (np.random.default_rng(seed).integers(-8000, 8000, round(seconds * rate)) / 32768).astype(
        "float32"
    )


def save(path, samples, rate=16000, **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.rint(samples * 32768).astype("int16"), rate, **how)
    return str(path)


def encode(path, codec, samples, rate, layout="mono"):
    """`samples` has the shape (time,) or (time, channel)."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="flt", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return str(path)


def sphere(path, coding, payload, rate=8000, channels=2, count=8000):
    fields = (
        f"NIST_1A\n   1024\nsample_rate -i {rate}\nchannel_count -i {channels}\nsample_count -i {count}\n"
        f"sample_n_bytes -i {2 if coding.startswith('pcm') else 1}\nsample_byte_format -s2 01\n"
        f"sample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    path.write_bytes(fields.encode().ljust(1024) + payload)
    return str(path)


def shorten(samples, block=256):
    """Whole blocks of 16-bit mono as a shorten version 2 stream with no prediction."""

    def unsigned(value, bits):
        return "0" * (value >> bits) + "1" + (format(value % 2**bits, f"0{bits}b") if bits else "")

    def long(value):
        return unsigned(value.bit_length(), 2) + unsigned(value, value.bit_length())

    # Signed little-endian samples, one channel, the block size, and no predictor, means or skipped bytes.
    bits = "".join(map(long, (5, 1, block, 0, 0, 0)))
    header = b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\0\0\0\0"
    bits += unsigned(9, 2) + unsigned(len(header), 5) + "".join(unsigned(byte, 8) for byte in header)
    for values in np.rint(samples * 32768).astype(int).reshape(-1, block).tolist():
        bits += unsigned(0, 2) + unsigned(12, 3)
        bits += "".join(unsigned(2 * value if value >= 0 else -2 * value - 1, 13) for value in values)
    bits += unsigned(4, 2)
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\x02" + int(bits, 2).to_bytes(len(bits) // 8)


def program(folder, name, body, monkeypatch):
    """Put a shell script on PATH."""
    (folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


def sweep(seconds, rate=16000):
    """A tone that rises by 100 Hz a second from 300, so that its pitch tells its time."""
    time = np.arange(round(seconds * rate)) / rate
    return (0.4 * np.sin(2 * np.pi * (300 * time + 50 * time**2))).astype("float32")


def sweep_time(samples, at):
    """The second of the sweep that is heard at a second of 16 kHz samples."""
    window = samples.reshape(-1)[round(at * 16000) - 800 : round(at * 16000) + 800] * np.hanning(1600)
    return (abs(np.fft.rfft(window, 16000)).argmax() - 300) / 100


def mux(path, codec, tracks, retime=lambda seconds: seconds, video=0, default=None, options=None):
    """16 kHz mono tracks, and `video` seconds of picture. `retime` moves a packet, or with None drops it."""
    with av.open(str(path), "w", options=options) as container:
        sounds = [container.add_stream(codec, rate=16000, layout="mono") for _ in tracks]
        packets = []
        if default is not None:
            sounds[default].disposition = av.stream.Disposition.default
        if video:
            picture = container.add_stream("flv" if path.suffix == ".flv" else "mpeg4", rate=5)
            picture.width = picture.height = 32
            for index in range(5 * video):
                frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), index % 256, "uint8"), "rgb24")
                frame.pts = index
                packets += picture.encode(frame)
            packets += picture.encode(None)
        for stream, samples in zip(sounds, tracks, strict=True):
            stream.bit_rate = 48000
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = 16000, 0
            for packet in stream.encode(frame) + stream.encode(None):
                if (seconds := retime(float(packet.pts * packet.time_base))) is not None:
                    packet.pts = packet.dts = round(seconds / packet.time_base)
                    packets.append(packet)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def played(path, *span, **choice):
    """What `play` gives: the samples, of shape (time, channel), and the damage as pairs of seconds."""
    items = list(play(Source(str(path), *span, **choice)))
    blocks = [each for each in items if not isinstance(each, Damage)]
    lost = [(each.start, each.end) for each in items if isinstance(each, Damage)]
    return np.concatenate(blocks or [np.zeros((0, 1))]), lost


def id3(size, seed=0):
    """An ID3 tag of random bytes, as one with a picture is."""
    length = bytes(size >> shift & 127 for shift in (21, 14, 7, 0))
    return b"ID3\3\0\0" + length + np.random.default_rng(seed).bytes(size)


def deny_listing(folder, monkeypatch):
    """Permissions would not stop root."""
    scandir = os.scandir

    def refusing(path):
        if str(path) == str(folder):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
