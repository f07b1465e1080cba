"""Builds the manual and the reference into site/, and fails on any warning.

The pages keep their places in the repository, so the same links work in both. The
README's links give the order of the menu, and each module's `__all__` the reference.
"""

from __future__ import annotations

import inspect
import pathlib
import re
import shutil
import sys
import tempfile
from types import ModuleType

from sphinx.cmd.build import build_main

import acme_obs_wrappers as aow
from acme_obs_wrappers import checks, gymnasium_adapter, testing, transforms

HERE = pathlib.Path(__file__).parent.resolve()
ROOT = HERE.parents[1]
SITE = ROOT / 'site'
PAGES = ['*.md', 'docs/*.md', 'docs/images/*', 'benchmarks/*.md', 'examples/*.md']
MODULES = [aow, gymnasium_adapter, testing, transforms, checks]

# The pages of the reference, each with the modules, folders or names that it shows.
SUBJECTS = {
    'Core wrappers': [
        'frame_stacking',
        'single_precision',
        'remove_vision',
        'copy_guard',
        'FillBehavior',
    ],
    'Observations': ['observations'],
    'Images': ['images'],
    'Actions and rewards': ['actions', 'rewards'],
    'Episodes': ['episodes'],
    'Adapters': ['adapters', 'gymnasium_adapter'],
    'Tools': ['tools', 'reseed'],
    'Testing': ['testing'],
    'Base classes': ['base', 'step_wrapper', 'transform_wrapper'],
    'Transforms': ['transforms'],
    'Argument checks': ['checks'],
}
PUBLIC = {
    (module, name): getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}


def subject_of(module: ModuleType, name: str) -> str:
    """Returns the title of the page that shows a public name."""
    source = PUBLIC[module, name].__module__ if module is aow else module.__name__
    for key in name, *source.split('.'):
        for title, keys in SUBJECTS.items():
            if key in keys:
                return title
    raise SystemExit(f'{name} is defined in {source}. Add that to SUBJECTS')


def own_members(cls: type) -> list[str]:
    """Returns the members of a class that no public base class documents already."""
    bases = [x for x in cls.__mro__[1:] if x in PUBLIC.values()]
    names = [
        name
        for owner in cls.__mro__
        if owner.__module__.startswith(aow.__name__)
        for name, member in vars(owner).items()
        if inspect.isroutine(member) or isinstance(member, property)
        if not name.startswith(('_', 'test_')) and member.__doc__
        if not any(hasattr(base, name) for base in bases)
    ]
    return list(dict.fromkeys(names))


def entry(module: ModuleType, name: str) -> str:
    """Returns the directive that documents a public name."""
    item = PUBLIC[module, name]
    text = f'.. currentmodule:: {module.__name__}\n\n'
    if not inspect.isclass(item):
        kind = 'function' if inspect.isfunction(item) else 'data'
        return f'{text}.. auto{kind}:: {name}\n'
    text += f'.. autoclass:: {name}\n'
    for member in own_members(item):
        is_property = isinstance(inspect.getattr_static(item, member), property)
        text += f'\n   .. auto{"property" if is_property else "method"}:: {member}\n'
    return text


def link_names(text: str) -> str:
    """Links each public name in backticks to its place in the reference."""
    targets = {}
    for (module, name), item in PUBLIC.items():
        target = f'{module.__name__}.{name}'
        short = target.partition('.')[2]
        targets.update({short: target, f'aow.{short}': target})
        if module is not checks:  # Its names are ordinary words, such as `key`.
            targets[name] = target
        for member in own_members(item) if inspect.isclass(item) else ():
            targets[f'{name}.{member}'] = f'{target}.{member}'

    def link(match: re.Match[str]) -> str:
        target = targets.get(match['name'])
        return f'{{py:obj}}`{match["name"]} <{target}>`' if target else match[0]

    # Code blocks, headings and the text of links match first, and stay as they are.
    pattern = r'```.*?```|^#[^\n]*|\[[^][]*\]\(|`(?P<name>[^`]+)`'
    return re.sub(pattern, link, text, flags=re.M | re.S)


def toctree(pages: list[str]) -> str:
    """Returns Markdown that adds pages to the menu."""
    return '\n```{toctree}\n:hidden:\n\n' + '\n'.join(pages) + '\n```\n'


def append(page: pathlib.Path, text: str) -> None:
    """Adds text to a page."""
    with page.open('a', encoding='utf-8') as file:
        file.write(text)


def write_reference(docs: pathlib.Path) -> None:
    """Writes a page for each subject, and lists their names on the reference page."""
    (docs / 'reference').mkdir()
    pages = []
    for title in SUBJECTS:
        names = [x for x in PUBLIC if subject_of(*x) == title]
        page = 'reference/' + title.lower().replace(' ', '-')
        pages.append(f'{title} <{page}>')
        heading = f'Reference: {title}'  # Search results show it beside the manual's.
        entries = '\n'.join(entry(*x) for x in names)
        append(docs / f'{page}.rst', f'{heading}\n{"=" * len(heading)}\n\n{entries}')
        rows = ''.join(f'   ~{module.__name__}.{name}\n' for module, name in names)
        table = f'.. autosummary::\n   :nosignatures:\n\n{rows}'
        append(docs / 'reference.md', f'\n## {title}\n\n```{{eval-rst}}\n{table}```\n')
    append(docs / 'reference.md', toctree(pages))


def write_examples(examples: pathlib.Path) -> None:
    """Writes a page for each example, where a link to the example's file will lead."""
    files = sorted(ROOT.glob('examples/*.py'))
    for file in files:
        code = file.read_text('utf-8')
        append(examples / f'{file.name}.md', f'# {file.name}\n\n```python\n{code}```\n')
    append(examples / 'README.md', toctree([f'{x.name}.md' for x in files]))


def main() -> int:
    """Gathers the pages in a temporary folder, and runs Sphinx on it."""
    shutil.rmtree(SITE, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        source = pathlib.Path(folder, 'source')
        for file in (x for pattern in PAGES for x in ROOT.glob(pattern)):
            target = source / file.relative_to(ROOT)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)
            if file.suffix == '.md':
                target.write_text(link_names(file.read_text('utf-8')), 'utf-8')
        write_reference(source / 'docs')
        write_examples(source / 'examples')
        append(source / 'docs' / 'performance.md', toctree(['/benchmarks/README']))
        readme = source / 'README.md'
        index = readme.read_text('utf-8').split('\n## Manual\n')[1]
        append(readme, toctree(re.findall(r'\]\((.+?)\.md\)', index)))
        options = ['--fail-on-warning', '--quiet', f'--doctree-dir={folder}/doctrees']
        status = build_main([*options, f'--conf-dir={HERE}', str(source), str(SITE)])
    if not status:
        print(f'Open {shutil.copy(SITE / "README.html", SITE / "index.html")}')
    return status


if __name__ == '__main__':
    sys.exit(main())
