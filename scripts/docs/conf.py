"""Sphinx's settings. `build.py` gathers the pages that they apply to."""

from __future__ import annotations

import re
from typing import Any

project = html_title = 'acme_obs_wrappers'
root_doc = 'README'
extensions = [
    'myst_parser',
    'sphinx.ext.autodoc',
    'sphinx.ext.autosummary',
    'sphinx.ext.napoleon',
]

# Anchors are named as on GitHub, so that a link works both there and here.
myst_heading_anchors = 4
# In a docstring, `backticks` show code, and link to a public name where there is one.
default_role = 'py:obj'

add_module_names = False
autoclass_content = 'both'
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
autodoc_typehints = 'description'
autodoc_typehints_description_target = 'documented_params'
autosummary_generate = False
maximum_signature_line_length = 80
napoleon_use_rtype = False
toc_object_entries_show_parents = 'hide'

html_theme = 'furo'
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False
# A browser does not let a page on disk read another, which these summaries need.
html_show_search_summary = False


def mark_diagrams(app: Any, *details: Any) -> None:
    """Shows an indented block after a paragraph as it is written, as Markdown does."""
    lines = details[-1]
    text = re.sub(r'^(\S.*\n\n)(?= {4})', r'\1::\n\n', '\n'.join(lines), flags=re.M)
    lines[:] = text.split('\n')


def setup(app: Any) -> None:
    """Marks diagrams before Napoleon, at 500, indents the sections that it writes."""
    app.connect('autodoc-process-docstring', mark_diagrams, priority=400)
