"""A sound track's packets as frames, with the signs of what was lost between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import av

from detoxy.audio.damage import GLITCH_SECONDS
from detoxy.audio.window import Window

# Frames one after another, with no container. Their only clock is the count of frames.
BARE = ("mp3", "aac", "ac3", "eac3")
# These skip bytes that they cannot read, and go on with no error. Each has more bytes here than it puts
# between two packets.
_FRAMING = {"matroska": 320, "ogg": 320, "flv": 320, "avi": 4096, "rm": 4096, "asf": 8192, "mxf": 8192}
# The count of bytes falls short by up to the header of an Ogg page.
_PAGE_HEADER = 320
_LONGEST_MPEG_FRAME = 2881
# The first bytes of a frame, by which to find it.
_MARK = 8
_TS_PACKET = 204
_MOST_ERRORS_IN_A_ROW = 20
_MOST_OPENING_PACKETS = 1000
# The bytes of each type of AMR frame that holds speech, and then of the one that describes a silence.
_AMR_SIZES = {
    "amr_nb": (13, 14, 16, 18, 20, 21, 27, 32, 6),
    "amr_wb": (18, 24, 33, 37, 41, 47, 51, 59, 61, 6),
}
_AMR_SECONDS = 0.02


@dataclass(slots=True)
class Frame:
    # None for a silence that the codec stands for.
    sound: Any
    # On the container's clock, if it says.
    time: float | None
    seconds: float
    # The seconds of sound just before it that did not decode.
    lost: float = 0.0
    # Whether bytes before it were skipped or corrupt, so that a gap in the clock is no mere pause.
    suspect: bool = False


class Packets:
    """Decodes from where the container stands. Once that ends, the attributes describe the end."""

    def __init__(self, container: Any, stream: Any, decoder: Any, file: Window) -> None:
        self.container, self.stream, self.decoder, self.file = container, stream, decoder, file
        self.format = container.format.name.partition(",")[0]
        self.tick = float(stream.time_base)
        self.amr_sizes = _AMR_SIZES.get(decoder.codec.canonical_name)
        # The packets up to the first that gave sound.
        self.opening: list[Any] = []
        self.lost, self.suspect = 0.0, False
        # Whether bytes were ever skipped, and whether the container gave up before its end.
        self.skipped, self.broken = False, False
        # The last packet of each stream, and the byte after the last one that was understood.
        self.last: dict[int, Any] = {}
        self.byte: int | None = None
        self.tags_end = 0
        # How far FFmpeg's positions are behind. In ADTS it does not count the bytes that it skips.
        self.behind = 0
        # The seconds that a bare stream has lost.
        self.uncounted = 0.0
        self.good_bytes, self.good_seconds = 0, 0.0

    def __iter__(self) -> Iterator[Frame]:
        for packet in self._demuxed():
            if not self.good_seconds and len(self.opening) < _MOST_OPENING_PACKETS:
                self.opening.append(packet)
            if self.format in BARE and packet.size and (packet.pos or 0) + self.behind < self.tags_end:
                continue
            for frame in self._decoded(packet):
                # In a bare stream the bytes tell exactly what is lost.
                frame.lost, frame.suspect = self.lost, self.suspect and self.format not in BARE
                self.lost, self.suspect = 0.0, False
                self.good_seconds += frame.seconds
                yield frame

    def reached(self, any_stream: bool) -> float:
        """The time at which the last packet ended."""
        packets = [each for index, each in self.last.items() if any_stream or index == self.stream.index]
        ends = (float((each.pts + (each.duration or 0)) * each.time_base) for each in packets)
        return max(ends, default=0.0)

    def unread_seconds(self) -> float:
        """How long the bytes after the last packet and its tags would last, if they were sound."""
        if self.byte is None:
            return 0.0
        return self._seconds(self.file.size - self.file.after_tags(self.byte) - _PAGE_HEADER)

    def _seconds(self, size: int) -> float:
        if self.good_bytes and self.good_seconds:
            return max(size, 0) * self.good_seconds / self.good_bytes
        return float(max(size, 0) * 8 / (self.decoder.bit_rate or 64000))

    def _demuxed(self) -> Iterator[Any]:
        # An MP4 has an index, so that its pictures need not be followed.
        streams = [self.stream] if self.format in (*BARE, "mov") else list(self.container.streams)
        index, errors = self.stream.index, 0
        while errors < _MOST_ERRORS_IN_A_ROW:
            try:
                for packet in self.container.demux(streams):
                    if packet.size:
                        errors = 0
                        self._note(packet)
                    if packet.stream.index == index:
                        yield packet
                        # The empty packet that drains the decoder. PyAV fails after it if a stream was added.
                        if not packet.size and packet.pos is None:
                            return
                return
            except av.FFmpegError:
                errors, self.suspect = errors + 1, True
        self.broken = True

    def _note(self, packet: Any) -> None:
        self.suspect |= packet.is_corrupt
        if packet.pts is not None:
            self.last[packet.stream_index] = packet
        if self.format in BARE:
            return
        self.good_bytes += packet.size
        if (position := packet.pos) is not None:
            if self.byte is not None and self._is_skip(self.byte, position):
                self.suspect = self.skipped = True
                # Before the first packet, no gap in the clock can show the loss.
                if self.good_bytes == packet.size:
                    self.lost += max(self._seconds(position - self.byte), GLITCH_SECONDS)
            # Packets that share a page or a block have its position.
            self.byte = max(self.byte or 0, position) + packet.size

    def _is_skip(self, start: int, end: int) -> bool:
        if self.format == "mpegts":
            # It may be padded by any amount, but only with whole packets, each of which starts with a G.
            return end - start > 4 * _TS_PACKET and b"G" not in self.file.at((start + end) // 2, _TS_PACKET)
        return end - start > _FRAMING.get(self.format, self.file.size)

    def _decoded(self, packet: Any) -> list[Frame]:
        if self.amr_sizes and packet.size:
            return self._amr(packet, self.amr_sizes)
        try:
            sounds = self.decoder.decode(packet)
        except av.FFmpegError:
            self._lose(packet)
            return []
        if self.format not in BARE:
            self.suspect |= not sounds and bool(self.good_seconds)
        elif sounds and packet.size and packet.pos is not None:
            self._follow(packet)
        elif self.byte is not None:
            self._lose(packet)
        tick = self.tick
        return [
            Frame(each, None if each.pts is None else each.pts * tick, each.samples / each.sample_rate)
            for each in sounds
        ]

    def _lose(self, packet: Any) -> None:
        self.suspect = True
        if self.format not in BARE:
            self.lost += (packet.duration or 0) * self.tick or self._seconds(packet.size)
        elif self.byte is None:
            self.byte = packet.pos
        # A picture in a tag is full of what looks like frames.
        elif (end := self.file.after_tags(self.byte)) > self.byte:
            self.tags_end = end

    def _follow(self, packet: Any) -> None:
        """In a bare stream, whatever lies between two good frames and is no tag is lost sound."""
        start, size = packet.pos + self.behind, packet.size
        if self.format == "aac" and not self.file.at(start, _MARK).startswith(mark := bytes(packet)[:_MARK]):
            if (found := self.file.find(mark, start)) < self.file.size:
                self.behind, start = found - packet.pos, found
            self.tags_end = self.file.after_tags(self.byte or 0)
        if self.format == "mp3" and size > _LONGEST_MPEG_FRAME:
            # The decoder steps over zeros in front of a frame.
            size = len(bytes(packet).lstrip(b"\0"))
            start += packet.size - size
        if self.byte is not None and start > self.byte:
            # The frame after a tag comes in one packet with it, and fails with it.
            resumes = self.tags_end + _LONGEST_MPEG_FRAME if self.tags_end > self.byte else self.byte
            self.lost += self._seconds(start - resumes)
            self.uncounted += self._seconds(start - resumes)
        self.byte, self.good_bytes = start + size, self.good_bytes + size

    def _amr(self, packet: Any, sizes: tuple[int, ...]) -> list[Frame]:
        """A phone sends no speech in a pause. FFmpeg refuses the frames that it sends instead."""
        data, frames, position = bytes(packet), [], 0
        while position < len(data):
            kind = data[position] >> 3 & 15
            size = sizes[kind] if kind < len(sizes) else 1
            time = None if position or packet.pts is None else packet.pts * self.tick
            try:
                if kind < len(sizes) - 1:
                    sounds = self.decoder.decode(av.Packet(data[position : position + size]))
                    frames += [Frame(each, time, _AMR_SECONDS) for each in sounds]
                else:
                    frames.append(Frame(None, time, _AMR_SECONDS))
            except av.FFmpegError:
                self.lost += _AMR_SECONDS
            position += size
        return frames
