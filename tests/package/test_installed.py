"""An installed Shardwise works from wherever it is moved to."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from consumer import (
    BUILD,
    CMAKE,
    EVAL,
    EXAMPLE,
    HERE,
    LAUNCHER,
    ROOT,
    check_main_job,
    check_notices,
    output_of,
)

EMBEDDING = ROOT / "apps/examples/embedding"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of(CMAKE, "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def only(folder, pattern):
    (path,) = folder.rglob(pattern)
    return path


def subcommands(prefix):
    names = re.findall(r"^  (\w+)  ", output_of(prefix / "bin/shardwise", "--help"), re.MULTILINE)
    assert "eval" in names
    return names


def options(prefix, subcommand):
    text = output_of(prefix / "bin/shardwise", subcommand, "--help")
    return set(re.findall(r"^ +(?:-\w, *)?(--[a-z-]+)(?:$| [A-Z]| \w+\||  )", text, re.MULTILINE))


def test_the_command_runs_with_the_library_beside_it(prefix, tmp_path):
    check_main_job(tmp_path, prefix / "bin/shardwise", *EVAL)
    loaded = output_of("ldd", prefix / "bin/shardwise")
    assert re.search(r"libshardwise\.so\.\d\S* => (\S+)", loaded)[1].startswith(str(prefix))


def test_nothing_names_the_first_prefix_or_the_build(prefix):
    for pattern in ("*.cmake", "*.pc", "modulefiles/*/*"):
        for path in prefix.rglob(pattern):
            for folder in (prefix.with_name("first"), BUILD, ROOT / "include"):
                assert not re.search(re.escape(str(folder)) + r"(?![\w-])", path.read_text()), path


def test_the_library_exports_only_what_its_headers_declare(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include/shardwise").glob("*.h*"))
    declared = set(re.findall(r"\w+", headers))
    symbols = output_of("nm", "-DCj", "--defined-only", only(prefix, "libshardwise.so"))
    assert "shardwise::Runtime::world() const" in symbols
    strangers = []
    for symbol in symbols.splitlines():
        # Its own name, without the arguments, the return type of a template, or an operator's sign.
        name = re.sub(r"\[abi:\w+\]", "", symbol)
        own = re.search(r"shardwise::[\w:~]+(?=[(<]|$)|shardwise::[\w:]*operator|^\w+$", name)
        if not own or not set(re.findall(r"\w+", own[0])) <= declared:
            strangers.append(symbol)
    assert strangers == []


def test_cmake_finds_it(prefix, tmp_path):
    choices = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DLANGUAGE=CXX", f"-DPROGRAM={EXAMPLE}"]
    output_of(CMAKE, "-S", HERE / "found", "-B", tmp_path, *choices)
    output_of(CMAKE, "--build", tmp_path)
    check_main_job(tmp_path, tmp_path / "program")


def build_alone(prefix, folder, language, source):
    choices = [f"-DLANGUAGE={language}", f"-DPROGRAM={EMBEDDING / source}"]
    output_of(CMAKE, "-S", HERE / "found", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", *choices)
    output_of(CMAKE, "--build", folder)


def check_solver(folder):
    words = [*LAUNCHER, 2, folder / "program", 1, 2, 100, "heat.h5"]
    assert output_of(*words, folder=folder).startswith("step 100 ")
    (folder / "heat.h5").unlink()


def test_a_project_in_c_alone_finds_it(prefix, tmp_path):
    build_alone(prefix, tmp_path, "C", "smooth.c")
    assert output_of(*LAUNCHER, 2, tmp_path / "program", folder=tmp_path).startswith("min ")


def test_fortran_uses_the_installed_module_or_compiles_its_source(prefix, tmp_path):
    if not list(prefix.rglob("shardwise.mod")):
        pytest.skip("the Fortran module was not built")
    build_alone(prefix, tmp_path, "Fortran", "solver.f90")
    check_solver(tmp_path)
    cache = (tmp_path / "CMakeCache.txt").read_text()
    compiler = re.search(r"^MPI_Fortran_COMPILER:\w+=(.*)", cache, re.MULTILINE)[1]
    library = only(prefix, "libshardwise.so").parent
    sources = [prefix / "share/shardwise/fortran/shardwise.f90", EMBEDDING / "solver.f90"]
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lshardwise"]
    output_of(compiler, *sources, *linking, "-o", "program", folder=tmp_path)
    check_solver(tmp_path)


@needs("pkg-config")
def test_pkg_config_is_enough_for_a_plain_compiler(prefix, tmp_path):
    folder = str(only(prefix, "shardwise.pc").parent)
    flags = output_of("pkg-config", "--cflags", "--libs", "shardwise", PKG_CONFIG_PATH=folder)
    compiler = [os.environ.get("CXX", "c++"), *shlex.split(os.environ.get("LDFLAGS", ""))]
    output_of(*compiler, "-std=c++20", EXAMPLE, *shlex.split(flags), "-o", tmp_path / "program")
    check_main_job(tmp_path, tmp_path / "program")


@needs("pkg-config")
def test_pkg_config_is_enough_for_mpifort(prefix, tmp_path):
    if not list(prefix.rglob("shardwise.mod")):
        pytest.skip("the Fortran module was not built")
    words = ["pkg-config", "--cflags", "--libs", "shardwise-fortran"]
    flags = output_of(*words, PKG_CONFIG_PATH=str(only(prefix, "shardwise.pc").parent))
    compiler = ["mpifort", *shlex.split(os.environ.get("LDFLAGS", ""))]
    source = EXAMPLE.with_name("embedding") / "solver.f90"
    output_of(*compiler, source, *shlex.split(flags), "-o", tmp_path / "program")
    check_solver(tmp_path)


@needs("modulecmd")
def test_the_module_file_sets_the_paths(prefix):
    script = 'eval "$(modulecmd bash load shardwise)"; command -v shardwise; echo "$shardwise_ROOT"'
    shown = output_of("bash", "-ec", script, MODULEPATH=str(prefix / "share/modulefiles"))
    assert shown.split() == [str(prefix / "bin/shardwise"), str(prefix)]


@needs("groff")
def test_the_man_page_is_sound_and_has_every_option(prefix):
    words = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", only(prefix, "shardwise.1")]
    page = subprocess.run(words, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    sections = re.split(r"^   shardwise (\w+)", page.stdout, flags=re.MULTILINE)
    sections = dict(zip(sections[1::2], sections[2::2], strict=True))
    assert list(sections) == subcommands(prefix)
    for name, text in sections.items():
        assert options(prefix, name) <= {"--help", *re.findall(r"--[a-z-]+", text)}


def test_bash_completes_subcommands_and_options(prefix):
    def completions(*words):
        script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _shardwise; echo "${COMPREPLY[@]}" """
        path = prefix / "share/bash-completion/completions/shardwise"
        return set(output_of("bash", "-ec", script, "bash", path, "shardwise", *words).split())

    assert completions("d") == {"diff", "devices", "doctor"}
    assert completions("eval", "in") == set()
    assert completions("unknown", "--") == {"--help"}
    for name in subcommands(prefix):
        assert completions(name, "--") == options(prefix, name)


def pack(generator, folder):
    words = [os.environ.get("CPACK", "cpack"), "-G", generator, "-B", folder]
    output_of(*words, "--config", BUILD / "CPackConfig.cmake")


def test_the_tarball_runs_where_it_is_unpacked(tmp_path):
    pack("TGZ", tmp_path)
    (path,) = tmp_path.glob("*.tar.gz")
    output_of("tar", "-xf", path, "-C", tmp_path, "--one-top-level=unpacked")
    check_main_job(tmp_path, only(tmp_path / "unpacked", "bin/shardwise"), *EVAL)
    check_notices(only(tmp_path / "unpacked", "share/doc/shardwise/notices"))


@needs("file")
def test_the_deb_depends_on_the_package_of_each_library_that_it_links(tmp_path):
    if not re.search(r'CPACK_GENERATOR ".*DEB', (BUILD / "CPackConfig.cmake").read_text()):
        pytest.skip("this build is not on Debian's own MPI")
    pack("DEB", tmp_path)
    (path,) = tmp_path.glob("*.deb")
    depends = set(
        re.findall(r"(?:^|[,|] )([\w.+-]+)", output_of("dpkg-deb", "-f", path, "Depends"))
    )
    output_of("dpkg-deb", "-x", path, tmp_path / "root")
    command = tmp_path / "root/usr/bin/shardwise"
    check_main_job(tmp_path, command, *EVAL)
    check_notices(tmp_path / "root/usr/share/doc/shardwise/notices")
    needed = output_of("readelf", "-d", command, only(tmp_path / "root", "libshardwise.so"))
    libraries = {
        name for name in re.findall(r"NEEDED.*\[(.*)\]", needed) if "shardwise" not in name
    }
    assert any("hdf5" in name for name in libraries)
    for name in libraries:
        owners = re.findall(r"^([\w.+-]+):", output_of("dpkg", "-S", f"*/{name}"), re.MULTILINE)
        assert depends & set(owners), name
    assert depends & {"libopenmpi-dev", "libmpich-dev"}


def notice_of(library, folder):
    script = ROOT / "scripts/cmake/Notices.cmake"
    words = [CMAKE, f"-DFOLDER={folder}", f"-DFILES={library}", "-P", script]
    warnings = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    return "".join(path.read_text() for path in folder.glob("*.txt")), warnings


def test_a_shared_library_of_debian_has_its_notice_with_the_licence_that_it_names(tmp_path):
    libraries = sorted(Path("/usr/lib").glob("*/libstdc++.so.6"))
    if not libraries or not Path("/usr/share/doc/libstdc++6/copyright").exists():
        pytest.skip("this system has no copyright files of Debian's")
    text, warnings = notice_of(libraries[0], tmp_path)
    assert "GCC RUNTIME LIBRARY EXCEPTION" in text and "GNU GENERAL PUBLIC LICENSE" in text
    assert warnings == ""


def test_a_library_of_conda_has_its_notice_and_one_without_is_named(tmp_path):
    record = {"files": ["lib/libone.so"], "extracted_package_dir": str(tmp_path / "cache")}
    files = {"lib/libone.so": "", "lib/libtwo.so": "", "conda-meta/one.json": json.dumps(record)}
    for name, text in (files | {"cache/info/licenses/LICENSE": "Some; terms"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert notice_of(tmp_path / "lib/libone.so", tmp_path / "one") == ("\nSome; terms", "")
    text, warnings = notice_of(tmp_path / "lib/libtwo.so", tmp_path / "two")
    assert text == "" and "libtwo.so" in warnings
