"""Code that was written for another release of a library, where the table does not say which."""

from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import Missing
from rag.diagnosis.api.names import mixed_releases
from rag.environment.installer import install
from rag.environment.stack import MODULES
from rag.results import Cause

_DISTRIBUTIONS = {module: name for name, module in reversed(MODULES.items())}
# An object of one of these is of the wrong type, not of the wrong release.
_PLAIN_TYPES = {"NoneType", "Tensor", "ndarray", "list", "dict", "tuple", "str", "int", "float"}


def version_skew(missing: Missing, context: Context) -> Cause | None:
    if missing.owner in _PLAIN_TYPES:
        return None
    caller = context.caller
    if caller.is_remote_code:
        return _remote_code(missing.name)
    user = _DISTRIBUTIONS.get(caller.package or "")
    if missing.kind in ("module", "name"):
        provider = _DISTRIBUTIONS.get(missing.owner.partition(".")[0])
        name = f"{missing.owner}.{missing.name}"
        return _lacking(provider, name, user, context) if provider else None
    if missing.kind == "keyword" and user and f"{missing.name}=" in caller.code:
        return Cause(
            title=f"{user} passes `{missing.name}`, which `{missing.owner}` does not take",
            key="versions/argument-skew",
            advice=(
                f"If `{missing.owner}` is a library's, the two were released at different times. "
                f"Upgrade the older one, or install the version of {user} that the project names."
            ),
            confidence="low",
            check=f"`pip check`, and whether `{missing.owner}` is your own: then add the argument.",
        )
    return None


def _lacking(provider: str, name: str, user: str | None, context: Context) -> Cause:
    if user == provider:
        return mixed_releases(provider, name)
    upgrade = install(context.setup(), provider, upgrade=True)
    return Cause(
        title=f"The installed {provider} has no `{name}`",
        key="versions/name-skew",
        advice=(
            f"{user or 'This code'} was written for another release of {provider}. "
            f"{upgrade.markdown('If yours is older, upgrade it')} If yours is newer, "
            f"{f'upgrade {user}, or ' if user else ''}pin the version that its project names."
        ),
        confidence="low",
        check=f"Compare `pip show {provider}` with the project's requirements.",
        location=context.caller.location,
    )


def _remote_code(name: str) -> Cause:
    return Cause(
        title=f"The model's own code needs `{name}`, which is not there",
        key="versions/remote-code-skew",
        advice=(
            "Code that is loaded with `trust_remote_code=True` is written for one release of its "
            "libraries. Pin transformers to the version on the model's page, or load a newer "
            "revision of the model."
        ),
        confidence="low",
        check="Compare `transformers_version` in the model's `config.json` with yours.",
    )
