"""Follows docs/building.md in a new clone of the last commit, then runs a program on what each route made.

It builds the project several times. CMAKE_CXX_COMPILER_LAUNCHER=ccache shortens that, and -k picks a route.
"""

import os
import shutil
import subprocess
import sys

import pytest
from manual import ROOT, blocks

PAGE = "docs/building.md"
# Nothing is installed on this machine, and MPI's ranks stay on it.
SUDO = 'sudo() { "$@" --simulate; }\n'
ENVIRONMENT = {
    "OMP_WAIT_POLICY": "passive",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HWLOC_COMPONENTS": "-gl,-opencl",
}
LINKING = pytest.mark.parametrize("shared", ["OFF", "ON"], ids=["static", "shared"])


def shell(script, folder):
    done = subprocess.run(
        ["bash", "-c", SUDO + "".join(f"{{ {line}\n}} || exit\n" for line in script.splitlines())],
        cwd=folder, env=os.environ | ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False,
    )  # fmt: skip
    print(done.stdout)
    assert done.returncode == 0
    return done.stdout


def commands(heading, shared="OFF"):
    return blocks(PAGE, "sh", heading)[0].replace("-G Ninja", f"-G Ninja -DBUILD_SHARED_LIBS={shared}")


@pytest.fixture
def clone(tmp_path_factory):
    """Always in one place, which lets ccache serve one route from another."""
    folder = tmp_path_factory.getbasetemp() / "polyrope"
    shutil.rmtree(folder, ignore_errors=True)
    shell(f"git clone --quiet '{ROOT}' polyrope && git -C polyrope checkout --quiet -B main", folder.parent)
    return folder


def run_the_readmes_program(folder, project, options):
    (folder / "CMakeLists.txt").write_text(project)
    (folder / "main.cpp").write_text(blocks("README.md", "cpp")[0])
    output = shell(f"cmake -B build -G Ninja {options} && cmake --build build && build/app", folder)
    assert "2 3 4\n5 5 5\n6 6 6\nthe last token's output begins" in output


def check_prefix(prefix, clone, shared):
    shutil.rmtree(clone)
    assert any(prefix.glob("lib/**/libpolyrope_core." + {"ON": "so", "OFF": "a"}[shared]))
    run_the_readmes_program(prefix.parent, blocks("README.md", "cmake")[0], f"-DCMAKE_PREFIX_PATH={prefix}")
    question = f"--image '{ROOT}/examples/cat.jpg' --prompt What --max-tokens 2 --json"
    assert '"ids"' in shell(f"bin/polyrope-vlm --model '{ROOT}/tests/data/vlm/qwen3_vl' {question}", prefix)


@LINKING
def test_a_prefix_that_was_moved(clone, tmp_path, shared):
    shell(commands("Plain CMake", shared).replace("~", str(tmp_path)), clone)
    check_prefix((tmp_path / ".local").rename(tmp_path / "moved"), clone, shared)


@LINKING
def test_a_debian_package(clone, tmp_path, shared):
    assert "Inst polyrope " in shell(commands("A Debian package", shared), clone)
    shell(f"cp build/polyrope_*.deb {tmp_path} && dpkg-deb --extract build/polyrope_*.deb {tmp_path}", clone)
    depends = shell("dpkg-deb --field polyrope_*.deb Depends", tmp_path)
    assert all(name in depends for name in ["libdnnl2", "libdnnl-dev", "libeigen3-dev", "libavformat-dev"])
    check_prefix(tmp_path / "usr", clone, shared)


@pytest.mark.parametrize("options", ["", "-DBUILD_SHARED_LIBS=ON -DPOLYROPE_CORE_ONLY=OFF"], ids=["core", "all_shared"])
def test_fetch_content(clone, tmp_path, options):
    run_the_readmes_program(tmp_path, blocks(PAGE, "cmake")[0].replace("/path/to/polyrope", str(clone)), options)
    assert not any(tmp_path.glob("build/**/bin/polyrope*"))


@pytest.mark.parametrize(
    "script", [*blocks("docs/python.md", "sh"), *blocks(PAGE, "sh", "Wheels")], ids=["checkout", "wheel", "git_url"]
)
def test_pip(clone, tmp_path, script):
    activate = f". {tmp_path}/venv/bin/activate\n"
    shell(
        f"{sys.executable} -m venv {tmp_path}/venv\n{activate}{script.replace('/path/to/polyrope', str(clone))}", clone
    )
    shutil.rmtree(clone)
    (tmp_path / "first.py").write_text(blocks("docs/python.md", "python")[0])
    shell(f"{activate}python first.py\nls venv/lib/*/site-packages/polyrope/{{_core.pyi,py.typed}}", tmp_path)


def test_several_machines(clone):
    assert "rank 0 of 2 held" in shell(commands("Several machines"), clone)


def test_clang(clone):
    output = shell(commands("With clang"), clone)
    assert "compiler identification is Clang" in output
    assert "100% tests passed" in output


def test_onednn_3(clone):
    assert "100% tests passed" in shell(commands("With oneDNN 3"), clone)
    assert "env/lib/libdnnl.so.3" in shell("ldd build-onednn3/bin/polyrope", clone)
