"""Sounds whose every sample is known, in the files that users bring."""

import av
import numpy as np
import soundfile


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
