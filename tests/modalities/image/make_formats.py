"""Writes tests/data/image/formats: one small scene, as real programs save it in each variant of each format.

A file must read as the scene that went into it, so no decoder has a say in the expected pixels. Those that are to be
refused have names that begin with "refused-". It needs Pillow, NumPy and tifffile, and Debian's imagemagick,
libtiff-tools, libheif-examples, libavif-bin, webp and libimage-exiftool-perl.
"""

import os
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

FOLDER = Path(__file__).resolve().parents[2] / "data" / "image" / "formats"
ORIENTATION = 274
XMP_TAG = 700
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/></rdf:RDF></x:xmpmeta>'
)
# How a camera stores an upright scene under each EXIF orientation.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def blocks(values: list[list[tuple[int, ...]]]) -> Image.Image:
    """20 x 18 pixels in four unequal blocks, whose edges are even so that chroma subsampling keeps them."""
    return Image.fromarray(np.array(values, np.uint8).repeat([6, 12], axis=0).repeat([8, 12], axis=1))


TRANSLUCENT = blocks([[(200, 40, 60, 255), (30, 180, 90, 128)], [(50, 70, 220, 0), (240, 200, 20, 200)]])
SCENE = TRANSLUCENT.convert("RGB")
GREY = SCENE.convert("L")


def run(script: str) -> None:
    subprocess.run(["bash", "-ec", script], check=True, stdout=subprocess.DEVNULL)


def exif(orientation: int) -> Image.Exif:
    tags = Image.Exif()
    tags[ORIENTATION] = orientation
    return tags


def on_white(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def sources() -> None:
    """The expected images, and in in/ what the other programs start from."""
    SCENE.save("scene.png")
    GREY.save("grey.png")
    on_white(TRANSLUCENT).save("on-white.png")
    on_white(TRANSLUCENT.convert("LA")).save("grey-on-white.png")
    SCENE.crop((2, 4, 16, 14)).save("cropped.png")
    os.mkdir("in")
    TRANSLUCENT.save("in/alpha.png")
    for orientation, method in STORED_AS.items():
        TRANSLUCENT.transpose(method).save(f"in/alpha-{orientation}.png")
        SCENE.transpose(method).save(f"in/{orientation}.tif", exif=exif(orientation))


def tiffs() -> None:
    for mode in ["RGBX", "CMYK", "YCbCr"]:
        SCENE.convert(mode).save(f"{mode.lower()}.tif", compression=None if mode == "YCbCr" else "tiff_lzw")
    SCENE.quantize(4).save("palette.tif")
    TRANSLUCENT.convert("LA").save("grey-alpha.tif", compression="tiff_lzw")
    SCENE.convert("LAB").save("refused-lab.tif", compression="tiff_lzw")
    GREY.convert("F").save("refused-float-255.tif", compression="tiff_lzw")
    GREY.convert("I").save("refused-signed.tif", compression="tiff_lzw")

    pixels, levels = np.array(SCENE), np.array(GREY).astype(np.uint16) * 257
    tifffile.imwrite("white-is-zero-16.tif", 65535 - levels, photometric="miniswhite", compression="zlib")
    tifffile.imwrite("refused-bands.tif", pixels, photometric="minisblack", planarconfig="contig", compression="zlib")
    with tifffile.TiffWriter("thumbnail-first.tif") as file:
        file.write(pixels[::4, ::4], subfiletype=1)
        file.write(pixels, compression="zlib")
    with tifffile.TiffWriter("thumbnail-last.tif") as file:
        file.write(pixels, compression="zlib")
        file.write(pixels[::4, ::4], subfiletype=1)
    with tifffile.TiffWriter("refused-raw.tif") as file:
        file.write(pixels[::4, ::4], subfiletype=1, subifds=1)
        file.write(pixels, compression="zlib")

    run("""
        save() { convert "$1" -type "$2" -compress zip "${@:3}"; }
        save scene.png truecolor -depth 16 -interlace plane planar-16.tif
        save scene.png truecolor -depth 12 bits-12.tif
        save scene.png truecolor -define quantum:format=floating-point -depth 16 float-16.tif
        save scene.png truecolor -define quantum:format=floating-point -depth 32 float-32.tif
        save scene.png truecolor -depth 32 refused-bits-32.tif
        save in/alpha.png truecoloralpha -define tiff:alpha=associated premultiplied.tif
        convert scene.png -threshold 50% -type bilevel bilevel.png
        convert bilevel.png -compress group4 fax.tif
        tiffcp -8 -B -c lzw planar-16.tif bigtiff.tif
        for n in 2 3 4 5 6 7 8; do tiffcp -t -w 16 -l 16 -c lzw in/$n.tif tiled-$n.tif; done
    """)


def heifs() -> None:
    # Pillow's libavif rotates alpha along with the colours. Debian's avifenc 0.11 leaves it without transforms.
    TRANSLUCENT.transpose(STORED_AS[7]).save("alpha-7.avif", exif=exif(7), quality=100, subsampling="4:4:4")
    SCENE.save("refused-animated.avif", save_all=True, append_images=[GREY.copy()])
    run("""
        save() { avifenc --min 1 --max 1 --depth 10 "$@"; }
        save --imir 1 in/alpha-2.png alpha-10-bit-2.avif
        save --irot 2 in/alpha-3.png alpha-10-bit-3.avif
        save --imir 0 in/alpha-4.png alpha-10-bit-4.avif
        save --irot 1 --imir 0 in/alpha-5.png alpha-10-bit-5.avif
        save --irot 3 in/alpha-6.png alpha-10-bit-6.avif
        save --irot 1 --imir 1 in/alpha-7.png alpha-10-bit-7.avif
        save --irot 1 in/alpha-8.png alpha-10-bit-8.avif
        save --premultiply in/alpha.png premultiplied.avif
        save --crop 2,4,14,10 scene.png crop.avif

        convert scene.png PNG24:in/rgb.png
        convert scene.png PNG48:in/rgb-16.png
        heif-enc -q 100 -t 8 in/rgb.png -o thumbnail.heic
        heif-enc -q 100 -b 10 in/rgb-16.png -o 10-bit.heic
        heif-enc -q 100 in/alpha.png -o alpha.heic
        heif-enc -q 100 in/rgb.png grey.png -o pages.heic
    """)
    # Sony's cameras list an image's rotation before its other properties.
    file = bytearray(Path("alpha-10-bit-6.avif").read_bytes())
    count_at = file.index(b"ipma") + 14
    first, end = count_at + 1, count_at + 1 + file[count_at]
    file[first:end] = file[end - 1 : end] + file[first : end - 1]
    Path("rotation-first.avif").write_bytes(file)


def box(kind: bytes, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), kind) + body


def tiled_heif() -> None:
    """A grid of two tiles that are not marked as hidden, with the references to a tone map that iOS 18 writes.

    No encoder on Linux writes either, so the container is assembled here around Pillow's AV1 pictures.
    """

    def coded(image: Image.Image) -> tuple[bytes, bytes]:
        image.save("in/item.avif", quality=100, subsampling="4:4:4")
        file = Path("in/item.avif").read_bytes()
        return file[file.index(b"av1C") - 4 :][:12], file[file.index(b"mdat") + 4 :]

    def shorts(*values: int) -> bytes:
        return struct.pack(f">{len(values)}H", *values)

    colour_setup, left = coded(SCENE.crop((0, 0, 10, 18)))
    _, right = coded(SCENE.crop((10, 0, 20, 18)))
    grey_setup, alpha = coded(TRANSLUCENT.getchannel("A"))
    version = bytes(4)
    properties = [
        box(b"ispe", version, struct.pack(">II", 20, 18)),
        box(b"ispe", version, struct.pack(">II", 10, 18)),
        colour_setup,
        grey_setup,
        box(b"auxC", version, b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0"),
    ]
    # Each item's type, data and properties. Items and properties are counted from 1.
    items = [
        (b"grid", bytes([0, 0, 0, 1]) + shorts(20, 18), [1]),
        (b"av01", left, [2, 3]),
        (b"av01", right, [2, 3]),
        (b"av01", alpha, [1, 4, 5]),
        (b"av01", alpha, [1, 4]),  # the gain map
        (b"tmap", bytes(1), [1]),
        (b"Exif", bytes(4) + exif(1).tobytes()[6:], []),
    ]
    references = [(b"dimg", 1, 2, 3), (b"auxl", 4, 1, 6), (b"dimg", 6, 1, 5), (b"cdsc", 7, 1, 6)]
    names = places = links = data = b""
    for number, (kind, content, own) in enumerate(items, 1):
        names += box(b"infe", b"\2\0\0\0", shorts(number, 0), kind, b"\0")
        places += shorts(number, 1, 0, 1) + struct.pack(">II", len(data), len(content))  # one extent of idat
        links += shorts(number) + bytes([len(own), *own])
        data += content
    meta = [
        box(b"hdlr", version, bytes(4), b"pict", bytes(13)),
        box(b"pitm", version, shorts(1)),
        box(b"iinf", version, shorts(len(items)), names),
        box(b"iref", version, *(box(kind, shorts(source, len(to), *to)) for kind, source, *to in references)),
        box(b"iprp", box(b"ipco", *properties), box(b"ipma", version, shorts(0, len(items)), links)),
        box(b"iloc", b"\1\0\0\0\x44\0", shorts(len(items)), places),
        box(b"idat", data),
    ]
    Path("tone-map.avif").write_bytes(box(b"ftyp", b"avif", bytes(4), b"mif1tmap") + box(b"meta", version, *meta))


def pages_and_frames() -> None:
    SCENE.save("pages.tif", save_all=True, append_images=[GREY.copy()], compression="tiff_lzw")
    for extension in ["gif", "webp", "png"]:
        later = [GREY.convert("RGB")]
        SCENE.save(f"refused-animated.{extension}", save_all=True, append_images=later, duration=250, lossless=True)
    first, second = (image.transpose(STORED_AS[6]) for image in [TRANSLUCENT, GREY.convert("RGBA")])
    uneven = {"append_images": [second, first], "duration": [300, 0, 600]}
    first.save("refused-uneven.webp", save_all=True, lossless=True, exif=exif(6), **uneven)
    SCENE.save("preview.jpg", "MPO", save_all=True, append_images=[SCENE.reduce(2)], quality=100, subsampling=0)
    # A stereo camera gives the first image the type "disparity" in place of "primary".
    primary, disparity = (0x030000).to_bytes(4, "little"), (0x020002).to_bytes(4, "little")
    file = Path("preview.jpg").read_bytes()
    entry = file.index(primary, file.index(b"MPF\0") + 50)
    Path("refused-stereo.mpo").write_bytes(file[:entry] + disparity + file[entry + 4 :])
    run("""
        convert scene.png grey.png pages.ppm
        cwebp -quiet -lossless scene.png -o in/scene.webp
        webpmux -frame in/scene.webp +100 -o one-frame.webp 2>/dev/null
    """)


def orientations() -> None:
    stored = SCENE.transpose(STORED_AS[6])
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP, zip=True)
    stored.save("xmp.png", pnginfo=text)
    stored.save("xmp.webp", xmp=XMP.encode(), lossless=True)
    stored.save("xmp.tif", tiffinfo={XMP_TAG: XMP.encode()})
    stored.save("xmp.jpg", xmp=XMP.encode(), quality=100, subsampling=0)
    stored.save("xmp-element.jpg", quality=100, subsampling=0)
    SCENE.save("exif-over-xmp.jpg", xmp=XMP.encode(), exif=exif(1), quality=100, subsampling=0)
    block = exif(6).tobytes()
    profile = PngImagePlugin.PngInfo()
    profile.add_text("Raw profile type exif", f"\nexif\n{len(block):8}\n{block.hex(chr(10), -12)}\n", zip=True)
    stored.save("raw-profile.png", pnginfo=profile)
    run("exiftool -overwrite_original -n -XMP-tiff:Orientation=6 xmp-element.jpg")


def others() -> None:
    SCENE.save("scene.gif", interlace=True)
    SCENE.convert("CMYK").save("cmyk.jpg", quality=100)
    keyed = SCENE.quantize(4)
    keyed.save("transparent.gif", transparency=keyed.getpixel((0, 17)))
    on_white(Image.open("transparent.gif")).save("keyed.png")
    run("""
        convert scene.png -interlace png interlaced.png
        convert scene.png -type truecolor BMP2:os2.bmp
        convert scene.png -type palette BMP3:palette.bmp
        convert scene.png -type truecolor -define bmp:subtype=RGB565 565.bmp
        convert in/alpha.png -type truecoloralpha alpha.bmp
        convert -size 20x18 gradient:red-blue -rotate 90 -resize 21x18! -depth 8 -colors 30 many-colours.png
        convert many-colours.png -type palette -compress rle BMP3:run-length.bmp
        convert bilevel.png bilevel.pbm
        convert bilevel.png -compress none bilevel-text.pbm
    """)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for write in [sources, tiffs, heifs, tiled_heif, pages_and_frames, orientations, others]:
            write()
        shutil.rmtree("in")
        shutil.rmtree(FOLDER, ignore_errors=True)
        shutil.copytree(scratch, FOLDER)
        FOLDER.chmod(0o755)


if __name__ == "__main__":
    main()
