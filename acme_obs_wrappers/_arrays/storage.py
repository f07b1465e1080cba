"""What every pickle of ours shares. docs/architecture.md describes the formats."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

FORMAT = 2


def check_format(state: Mapping[str, Any]) -> None:
    """Refuses a pickle that this release would misread."""
    if state['format'] > FORMAT:
        raise ValueError(
            f'This pickle has format {state["format"]}, and this release reads up to '
            f'{FORMAT}. Upgrade acme_obs_wrappers'
        )


def misfit(finding: str) -> str:
    """The complaint about history that was stored for other specs."""
    return (
        f'The pickled history no longer fits the inner specs: {finding}. '
        'Call reset() to start afresh'
    )
