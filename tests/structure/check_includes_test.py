"""The check of includes refuses each kind of wrong include, and accepts the right ones."""

import tempfile
import unittest
from pathlib import Path

from check_includes import Tree

RIGHT = {
    "cmake/modality_headers.txt": "image.h",
    "include/polyrope/image.h": "#include <opencv2/core.hpp>",
    "include/polyrope/cache.h": "",
    "include/polyrope/vlm/model.h": '#include "polyrope/image.h"',
    "src/base/buffer.h": "",
    "src/kernels/rope.h": '#include "base/buffer.h"',
    "src/attention/tile.h": '#include "kernels/rope.h"',
    "src/attention/tile.cpp": '#include "attention/tile.h"',
    "src/cache/page.h": '#include "attention/tile.h"',
    "src/cache/run.h": '#include "cache/page.h"',
    "src/tools/common/flags.h": '#include "polyrope/vlm/model.h"',
    "examples/layer.h": "",
    "examples/ask.cpp": '#include <polyrope/vlm/model.h>\n#include "layer.h"',
}
WRONG = [
    ("src/base/buffer.h", '"kernels/rope.h"', "higher layer"),
    ("src/base/buffer.h", '"../kernels/rope.h"', "higher layer"),
    ("src/kernels/rope.h", '"polyrope/cache.h"', "higher layer"),
    ("src/cache/run.h", '"polyrope/image.h"', "higher layer"),
    ("include/polyrope/image.h", '"polyrope/vlm/model.h"', "higher layer"),
    ("include/polyrope/cache.h", "<opencv2/core.hpp>", "does not use OpenCV"),
    ("include/polyrope/cache.h", '"base/buffer.h"', "private"),
    ("examples/ask.cpp", '"base/buffer.h"', "private"),
    ("src/tools/common/flags.h", '"layer.h"', "do not include each other"),
    ("src/cache/page.h", '"cache/run.h"', "cycle of includes: src/cache/"),
    ("src/attention/tile.cpp", '"cache/page.h"', "src/attention -> src/cache"),
]


def faults_in(files):
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        return Tree(Path(root)).faults()


class CheckIncludes(unittest.TestCase):
    def test_right_includes_pass(self):
        self.assertEqual(faults_in(RIGHT), [])

    def test_wrong_includes_fail(self):
        for file, included, cause in WRONG:
            with self.subTest(file=file, included=included):
                faults = faults_in(RIGHT | {file: f"{RIGHT[file]}\n#include {included}"})
                self.assertEqual(len(faults), 1, faults)
                self.assertIn(cause, faults[0])


if __name__ == "__main__":
    unittest.main()
