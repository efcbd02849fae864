"""Writes the clips in tests/data/video. Needs numpy, Pillow and the ffmpeg program.

Most have 60 frames of 64x32 at 10 a second. The top half of frame i spells i in eight bars, lowest bit first, and
the bottom half moves, so that a frame which is predicted from the wrong one shows.
"""

import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

DATA = Path(__file__).parents[2] / "data/video"
H264 = "-c:v libx264 -pix_fmt yuv420p -crf 32 -x264-params keyint=20:scenecut=0:bframes=3:b-adapt=0"
HEVC = "-c:v libx265 -pix_fmt yuv420p -crf 32 -x265-params log-level=none:info=0:keyint=20:scenecut=0:b-adapt=0"
SILENCE = "-f lavfi -i anullsrc=r=8000:cl=mono"
COLOURS = [(200, 30, 40), (30, 180, 60), (40, 60, 210), (235, 235, 235)]  # red, green and blue


def ffmpeg(arguments: str, output: Path, frames: np.ndarray | None = None, fps: str = "10") -> None:
    source = f"-f rawvideo -pix_fmt rgb24 -s 64x32 -r {fps} -i -" if frames is not None else ""
    command = shlex.split(f"ffmpeg -v error -y {source} {arguments} -fflags +bitexact -flags:v +bitexact")
    subprocess.run([*command, output], input=b"" if frames is None else frames.tobytes(), check=True, cwd=DATA)


def numbered(count: int = 60) -> np.ndarray:
    frame, row, column = np.ogrid[:count, :32, :64]
    bars = 255 * (frame >> column // 8 & 1)
    waves = 128 + 90 * np.sin((column + 2 * frame + row) / 7)
    return np.where(row < 16, bars, waves).astype(np.uint8)[..., None].repeat(3, axis=3)


def write_frame_orders(scratch: Path) -> None:
    for name, arguments in {
        "b_frames.mp4": f"{H264} -movflags faststart",
        "open_gop.mkv": f"{H264}:open-gop=1 -cluster_time_limit 1000",
        "open_gop.h264": f"{H264}:open-gop=1",
        "intra_refresh.mp4": f"{H264}:intra-refresh=1:bframes=0:ref=1",
        "late_start.ts": f"{H264} -output_ts_offset 95440",  # the 33-bit clock wraps within it
        "open_gop_hevc.mp4": f"{HEVC}:temporal-layers=1",
        "open_gop.hevc": HEVC,
        "mpeg4.avi": "-c:v mpeg4 -q:v 12 -bf 2 -g 20",
        "mpeg2.mpg": "-c:v mpeg2video -q:v 12 -bf 2 -g 20",
        "vp9.webm": "-c:v libvpx-vp9 -pix_fmt yuv420p -crf 50 -b:v 0 -g 20",
        "av1.mp4": "-c:v libaom-av1 -pix_fmt yuv420p -crf 50 -cpu-used 8 -g 20",
    }.items():
        ffmpeg(arguments, DATA / name, numbered())
    ffmpeg("-r 10 -i open_gop.h264 -c copy -use_editlist 0", DATA / "copied_raw.mp4")
    # Only with two passes does VP8 get invisible reference frames.
    for each in 1, 2:
        passes = f"-pass {each} -passlogfile {scratch}/log -auto-alt-ref 1 -lag-in-frames 16"
        ffmpeg(f"-c:v libvpx -pix_fmt yuv420p -b:v 4k -g 30 {passes}", DATA / "vp8.webm", numbered())


def write_timings(scratch: Path) -> None:
    ffmpeg("-ss 1.3 -i b_frames.mp4 -c copy", DATA / "edit_list.mp4")
    ffmpeg(H264, DATA / "ntsc.mkv", numbered(), fps="30000/1001")
    # Frames 0 to 29 last until 2.9 s; frames 30 and 31 come at 15 s and 29 s.
    late = "-vf \"setpts='if(lt(N,30),N,if(eq(N,30),150,290))'\" -fps_mode vfr"
    ffmpeg(f"{late} {H264}", DATA / "variable_rate.mp4", numbered(32))
    ffmpeg(f"-i variable_rate.mp4 {SILENCE} -t 35 -map 1 -map 0 -c:v copy", DATA / "with_audio.mp4")

    ffmpeg("-i with_audio.mp4 -map 0 -c copy -muxdelay 2", DATA / "with_audio.ts")
    for offset in 0, 64, 1000:
        ffmpeg(f"-i b_frames.mp4 -c copy -output_ts_offset {offset}", DATA / f"from_{offset}.ts")
    ffmpeg(H264, DATA / "one_a_second.ts", numbered(), fps="1")
    ffmpeg(f"{SILENCE} -t 6 -c:v mpeg2video -q:v 2 -bf 2 -ar 32000 -b:a 32k", DATA / "with_audio.vob", numbered())
    # The video runs from 6 s to 12 s, and the audio from 0 s to 16 s.
    for name, codec in ("late_video.mkv", "copy"), ("late_video.flv", "copy"), ("late_video.wmv", "wmv2"):
        ffmpeg(f"-itsoffset 6 -i b_frames.mp4 {SILENCE} -t 16 -c:v {codec} -c:a aac -fps_mode passthrough", DATA / name)

    fragments = "-c:v copy -t 6 -movflags frag_keyframe+empty_moov"
    ffmpeg(f"-i b_frames.mp4 {SILENCE} {fragments}", DATA / "fragmented.mp4")

    Image.new("RGB", (128, 128), "red").save(cover := scratch / "cover.png")
    art = "-c:v copy -disposition:v:0 attached_pic"
    ffmpeg(f"-i {cover} -i b_frames.mp4 -map 0 -map 1 {art}", DATA / "cover_art.mp4")
    ffmpeg(f"-i {cover} {SILENCE} -t 1 -map 0 -map 1 {art}", DATA / "song.m4a")

    # 20 frames of 0.1 s, then 4 of 1 s. Frame i is grey, at level 10 i.
    frames = [Image.new("RGB", (84, 56), (10 * i,) * 3) for i in range(24)]
    frames[0].save(DATA / "uneven.gif", append_images=frames[1:], duration=[100] * 20 + [1000] * 4)
    # Six slides, which come at 0, 20, 22, 25, 45 and 60 s. The last stays until 120 s.
    stays = [20_000, 2000, 3000, 20_000, 15_000, 60_000]
    frames[0].save(DATA / "slides.gif", append_images=frames[1:6], duration=stays)


def write_pixels(scratch: Path) -> None:
    quarters = np.array(COLOURS, np.uint8).reshape(1, 2, 2, 3).repeat(16, axis=1).repeat(32, axis=2)
    for name, matrix, levels, pixel_format, tags in [
        ("untagged", "bt601", "tv", "yuv420p", "-colorspace unknown -color_range unknown"),
        ("bt709", "bt709", "tv", "yuv420p", "-colorspace bt709 -color_range tv"),
        ("bt709_full", "bt709", "pc", "yuv420p", "-colorspace bt709 -color_range pc"),
        ("bt2020_full_10_bits", "bt2020", "pc", "yuv420p10le", "-colorspace bt2020nc -color_range pc"),
    ]:
        convert = f"-vf scale=out_color_matrix={matrix}:out_range={levels} -pix_fmt {pixel_format}"
        ffmpeg(f"{convert} {tags} -c:v libx264 -qp 1", DATA / f"{name}.mp4", quarters)

    # The frames double in size at frame 20, and the new parameter sets are not repeated at frame 40.
    ffmpeg(H264, small := scratch / "small.h264", numbered()[:20])
    ffmpeg(f"-s 128x64 {H264}", large := scratch / "large.h264", numbered()[20:])
    units = large.read_bytes().split(b"\0\0\1")
    once = [unit for at, unit in enumerate(units) if at < 3 or unit[0] & 0x1F not in (7, 8)]
    (DATA / "size_change.h264").write_bytes(small.read_bytes() + b"\0\0\1".join(once))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_frame_orders(Path(folder))
        write_timings(Path(folder))
        write_pixels(Path(folder))
