"""Sphinx's settings for scripts/site."""

import gc
import re
from pathlib import Path
from typing import Any

gc.disable()  # Collecting takes a large part of the build, and frees little.

project = html_title = "Shardwise"
root_doc = "README"
include_patterns = ["*.md", "docs/**"]
exclude_patterns = ["apps", "include", "scripts", "slurm", "src", "tests"]
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc"]

html_theme = "furo"
html_static_path = ["style.css"]
html_css_files = ["style.css"]
html_show_copyright = False
html_copy_source = False
myst_enable_extensions = ["deflist"]
myst_heading_anchors = 4
smartquotes = False  # It would make a dash of an option's two hyphens.
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

breathe_default_project = "shardwise"
breathe_domain_by_extension = {"h": "c"}
breathe_show_include = False

default_role = "code"
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "inherited-members": "BaseException, dict, tuple",
}
autodoc_typehints = "none"
autodoc_member_order = "bysource"


def mark_examples(_app: Any, _what: str, _name: str, _of: Any, _how: Any, lines: list[str]) -> None:
    """In our docstrings an indented block is code, as in Markdown. Autodoc reads reST."""
    text = re.sub(r"(?m)^(\S.*\n\n)(?=    )", r"\1.. code-block:: python\n\n", "\n".join(lines))
    lines[:] = [] if text.startswith("Alias for field number") else text.split("\n")


def unlink_folders(app: Any, page: str, source: list[str]) -> None:
    """A site has no page for a folder of the repository."""

    def shown(link: re.Match[str]) -> str:
        return link[1] if (Path(app.srcdir, page).parent / link[2]).is_dir() else link[0]

    source[0] = re.sub(r"\[([^]]*)\]\(([\w./-]+)\)", shown, source[0])


def setup(app: Any) -> None:
    app.config.breathe_projects = {"shardwise": str(Path(app.srcdir).parent / "xml")}
    app.add_crossref_type("fortran", "fortran", objname="Fortran name")
    app.connect("autodoc-process-docstring", mark_examples)
    app.connect("source-read", unlink_folders)
