"""Gathers what Sphinx reads in SITE/source: the manual, and the pages of the reference.

Usage: pages.py MAN_PAGE SITE
"""

import ast
import inspect
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import shardwise
from manual import fortran

ROOT = Path(__file__).resolve().parents[2]
HEADERS = ROOT / "include/shardwise"
# Doxygen's XML would have these whatever its settings.
PRIVATE = re.compile(
    r"^( *) (private|protected):\n.*?(?=^\1};|^\1 public:)"
    r"|^namespace (comm|detail) \{(\n[^\n]*\n}\n|.*?^}  // namespace \3)"
    r"|^template <>\nstruct [\w :]*detail::.*?^};",
    re.MULTILINE | re.DOTALL,
)
# A name within docs/reference, without its suffix, and the page's Markdown.
Page = tuple[str, str]


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def directive(name: str, argument: str = "", lines: Iterable[str] = ()) -> str:
    return "\n".join([f"\n```{{{name}}} {argument}", *lines, "```\n"])


def row(title: str, page: str, text: str) -> str:
    first_sentence = re.split(r"(?<=\.)\s", text)[0].replace("\n", " ")
    return f"| [{title}]({page}.md) | {first_sentence} |\n"


def opening_comment(header: str) -> tuple[str, str]:
    """As Markdown, and then the rest of the header."""
    (comment,) = re.findall(r"\A(?://(?!/).*\n)*", header)
    return re.sub(r"(?m)^// ?", "", comment), header[len(comment) :]


def with_shared_comments(code: str) -> str:
    """Repeats a comment for the functions that follow its own with no blank line between."""
    lines: list[str] = []
    comment: list[str] = []
    for line in code.splitlines():
        if line.lstrip().startswith("///"):
            comment = [*comment, line] if comment and lines[-1] == comment[-1] else [line]
        elif not line or "//" in line or line == "};":
            comment = []
        elif comment and lines[-1].endswith((";", "}")):
            indent = " " * comment[0].index("/")
            if re.match(rf"{indent}(template |[\w\[][^=]*(\(|operator))", line):
                lines += comment
        lines.append(line)
    return "\n".join(lines) + "\n"


def declarations(site: Path, name: str, code: str) -> str:
    write(site / "include" / name, with_shared_comments(code))
    return directive("doxygenfile", name)


def cpp_pages(site: Path) -> Iterator[Page]:
    text, includes = opening_comment((HEADERS / "shardwise.hpp").read_text())
    names = re.findall(r"<shardwise/(\w+)\.hpp>", includes)
    text += "\n| Header | Holds |\n|---|---|\n"
    for name in names:
        comment, code = opening_comment((HEADERS / f"{name}.hpp").read_text())
        text += row(f"{name}.hpp", f"cpp/{name}", comment)
        code = PRIVATE.sub("", code)
        # Breathe would declare the namespace anew on each page, so the page names it instead.
        code = re.sub(r"(?m)^(namespace shardwise \{|\}  // namespace shardwise)$", "", code)
        code = code.replace("namespace shardwise::", "namespace ")
        body = directive("cpp:namespace", "shardwise") + declarations(site, f"{name}.hpp", code)
        for concept in re.findall(r"///.*\ntemplate .*\nconcept (\w+)", code):
            body += directive("doxygenconcept", concept)
        yield f"cpp/{name}", f"# {name}.hpp\n\n{comment}\n## Declarations\n{body}"
    yield "cpp", f"# C++\n\n{text}" + directive("toctree", "", [":hidden:", ":glob:", "cpp/*"])


def c_page(site: Path) -> Page:
    text, code = opening_comment((HEADERS / "shardwise.h").read_text())
    code = re.sub(r"(?s)#ifdef __cplusplus.*?#endif", "", code)
    for number, part in enumerate(f"Handles\n{code}".split("// ---- ")):
        title, _, rest = part.partition("\n")
        comment, rest = opening_comment(rest)
        text += f"\n## {title}\n\n{comment}" + declarations(site, f"part{number}.h", rest)
    return "c", f"# C\n\n{text}"


def python_topics() -> dict[str, list[str]]:
    """The public names, by the module that the package takes them from."""
    topics: dict[str, list[str]] = defaultdict(list)
    for node in ast.parse(inspect.getsource(shardwise)).body:
        if isinstance(node, ast.ImportFrom) and node.level == 1 and node.module:
            names = [alias.name for alias in node.names]
            if names == ["*"]:
                names = import_module(f"shardwise.{node.module}").__all__
            # The compiled module has no page, and its Partition belongs with the splits.
            topics["_grid" if node.module == "_core" else node.module] += names
    topics["_dtype_info"].append("bfloat16")
    topics["_numerics"] += ["e", "inf", "nan", "newaxis", "pi"]
    for module in ("fft", "lib.stride_tricks", "linalg", "random"):
        topics[module] = [
            f"{module}.{name}" for name in import_module(f"shardwise.{module}").__all__
        ]
    return topics


def python_entry(name: str) -> str:
    value = attrgetter(name)(shardwise)
    kind = "autoclass" if inspect.isclass(value) else "autofunction" if callable(value) else "data"
    return f".. {kind}:: shardwise.{name}"


def python_pages() -> Iterator[Page]:
    text = f"# Python\n\n{inspect.getdoc(shardwise)}\n\n| Topic | Holds |\n|---|---|\n"
    for module, names in sorted(python_topics().items()):
        page = module.lstrip("_")
        title = f"shardwise.{page}" if page == module else page.replace("_", " ").capitalize()
        about = inspect.getdoc(import_module(f"shardwise.{module}")) or ""
        text += row(title, f"python/{page}", about)
        entries = directive("eval-rst", "", map(python_entry, sorted(names)))
        yield f"python/{page}", f"# {title}\n\n{about}\n{entries}"
    yield "python", text + directive("toctree", "", [":hidden:", ":glob:", "python/*"])


def command_page(man_page: Path) -> Page:
    pandoc = ["pandoc", "--from=man", "--to=commonmark+definition_lists", "--wrap=none"]
    text = subprocess.check_output([*pandoc, "--shift-heading-level-by=1", man_page], text=True)
    return "command", f"# The man page\n\n{text}"


def navigation(readme: str) -> str:
    """Each row of the table under "Manual" is a part of the sidebar."""
    text = ""
    for caption, cell in re.findall(r"(?m)^\| (.*?) \|(.*\.md\).*)", readme.split("## Manual")[1]):
        pages = re.findall(r"\(([\w/-]+)\.md\)", cell)
        text += directive("toctree", "", [":hidden:", f":caption: {caption}", *pages])
    return text


def main(man_page: Path, site: Path) -> None:
    source = site / "source"
    shutil.copytree(ROOT / "docs", source / "docs")
    # Sphinx copies the files that pages link to.
    for folder in ("apps", "include", "scripts", "slurm", "src", "tests"):
        (source / folder).symlink_to(ROOT / folder)
    pages = [*cpp_pages(site), c_page(site), ("fortran", fortran.page()), *python_pages()]
    for name, text in [*pages, command_page(man_page)]:
        write(source / f"docs/reference/{name}.md", text)
    subprocess.run(["doxygen", Path(__file__).with_name("Doxyfile")], cwd=site, check=True)

    languages = ["cpp", "python", "c", "fortran", "command"]
    contributing = [":hidden:", ":glob:", "docs/contributing/*"]
    additions = {
        "README.md": navigation((ROOT / "README.md").read_text()),
        "CHANGELOG.md": "",
        "CONTRIBUTING.md": directive("toctree", "", contributing),
    }
    for name, addition in additions.items():
        write(source / name, (ROOT / name).read_text() + addition)
    # These pages exist only on the site.
    index = source / "docs/reference/index.md"
    title, _, rest = index.read_text().partition("\n")
    write(index, title + directive("toctree", "", [":maxdepth: 1", *languages]) + rest)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
