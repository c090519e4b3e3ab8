"""A small DNG, laid out as cameras do it: a thumbnail first, with the sensor's data and any preview below it."""

import io
import struct

import numpy as np

BYTE, TEXT, SHORT, LONG, FRACTION = 1, 2, 3, 4, 10
PACKING = {BYTE: "B", TEXT: "B", SHORT: "H", LONG: "I", FRACTION: "i"}
XYZ_TO_SRGB = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)  # in ten-thousandths


def dng(picture, thumbnail, preview=None, orientation=1):
    """A sensor that saw `picture` through red, green and blue filters. All three pictures are stored as given."""
    file = bytearray(b"II*\0" + bytes(4))

    def append(data):
        file.extend(bytes(len(file) % 2))
        file.extend(data)
        return len(file) - len(data)

    def directory(tags):
        entries = b""
        for tag, (kind, *values) in sorted(tags.items()):
            data = struct.pack(f"<{len(values)}{PACKING[kind]}", *values)
            place = data.ljust(4, b"\0") if len(data) <= 4 else struct.pack("<I", append(data))
            entries += struct.pack("<HHI", tag, kind, len(values) // (2 if kind == FRACTION else 1)) + place
        return append(struct.pack("<H", len(tags)) + entries + bytes(4))

    def strip(size, data, *, reduced, bits, compression, photometric):
        numbers = {254: reduced, 256: size[0], 257: size[1], 273: append(data), 278: size[1], 279: len(data)}
        shorts = {258: bits, 259: [compression], 262: [photometric], 277: [len(bits)]}
        return {tag: (LONG, n) for tag, n in numbers.items()} | {tag: (SHORT, *n) for tag, n in shorts.items()}

    # The sensor's data comes last, so that a file which is cut off still has its tags and its preview.
    first = strip(thumbnail.size, thumbnail.tobytes(), reduced=1, bits=[8] * 3, compression=1, photometric=2)
    below = []
    if preview:
        jpeg = io.BytesIO()
        preview.save(jpeg, "JPEG", quality=95)
        tags = strip(preview.size, jpeg.getvalue(), reduced=1, bits=[8] * 3, compression=7, photometric=6)
        below.append(directory(tags))
    light = ((np.asarray(picture) / 255) ** 2.2 * 65535).astype("<u2")
    rows, columns = np.indices(light.shape[:2])
    mosaic = light[rows, columns, rows % 2 + columns % 2].tobytes()
    sensor = strip(picture.size, b"", reduced=0, bits=[16], compression=1, photometric=32803)
    start = len(file) + 1024
    sensor |= {273: (LONG, start), 279: (LONG, len(mosaic)), 33421: (SHORT, 2, 2), 33422: (BYTE, 0, 1, 1, 2)}
    below.insert(0, directory(sensor))
    first |= {271: (TEXT, *b"Test\0"), 272: (TEXT, *b"Camera\0"), 274: (SHORT, orientation), 330: (LONG, *below)}
    first |= {50706: (BYTE, 1, 4, 0, 0), 50721: (FRACTION, *(n for value in XYZ_TO_SRGB for n in (value, 10_000)))}
    first |= {50728: (FRACTION, *[1] * 6)}
    file[4:8] = struct.pack("<I", directory(first))
    return bytes(file.ljust(start, b"\0")) + mosaic
