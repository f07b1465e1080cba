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
smartquotes_action = 'D'  # Dashes only: the quotes in docstrings are Python's.

autoclass_content = 'both'
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
autodoc_typehints = 'none'  # NumPy's aliases expand to several lines each.
autosummary_generate = False
maximum_signature_line_length = 90
napoleon_attr_annotations = False
toc_object_entries_show_parents = 'hide'

html_theme = 'furo'
html_static_path = html_css_files = ['site.css']
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False
# A browser does not let a page on disk read another, which these summaries need.
html_show_search_summary = False


_REWRITES = {
    # An indented block after a paragraph is a diagram, and is shown as it is written.
    r'^(\S.*\n\n)(?= {4})': r'\1.. code-block:: text\n\n',
    # A page's path becomes a link.
    r'`?\b(docs/[\w-]+)\.md`?': r':doc:`/\1`',
    # A constructor's docstring follows its class's, where these summaries say nothing.
    r'\A(Wraps|Adapts) an environment(, and calls .*)?\.$': '',
    r'\ACreate new instance of .*': '',
}


def rewrite(app: Any, *details: Any) -> None:
    """Turns a docstring's plain text into Sphinx's markup."""
    lines = details[-1]
    text = '\n'.join(lines)
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text, flags=re.M)
    lines[:] = text.split('\n')


def setup(app: Any) -> None:
    """Rewrites docstrings before Napoleon, at 500, indents their sections."""
    app.connect('autodoc-process-docstring', rewrite, priority=400)
