import gzip
import json
import subprocess
import sys
import zipfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest

from rag.environment.api_changes import DATA, LIBRARIES, ApiChange, Table, replacements, table

ROOT = Path(__file__).parents[2]
RELEASES = {
    "0.1.0": {
        "__init__.py": "from .core import *\nfrom .config import Config",
        "core.py": """
import warnings
__all__ = ["load", "old"]
def load(path, auth=None):
    warnings.warn("`auth` is deprecated. Use `token` instead.")
@deprecated("Use `new` instead.")
def old(): ...
def unlisted(): ...
""",
        "config.py": """
@dataclass
class Base:
    seed: int = 0
@dataclass
class Config(Base):
    rank: int = 8
    def __post_init__(self):
        self.cache = {}
""",
        "_six.py": "inf = 1",
    },
    "0.2.3": {
        "__init__.py": """
raise SystemExit("a wheel is never run")
if TYPE_CHECKING:
    from .core import load, new
    from .config import Config
def __getattr__(name):
    if name == "old":
        return new
    if name == "expired":
        raise AttributeError(name)
""",
        "core.py": "def load(path, token=None, **kwargs): ...\ndef new(): ...",
        "config.py": "@dataclass\nclass Base: ...\n@dataclass\nclass Config(Base):\n    rank: int",
    },
    "0.5.0": {
        "__init__.py": "from .core import load, new\nfrom typing import Optional\n"
        "from .tuners import *",
        "tuners/__init__.py": "serve(define_import_structure(_file))",
        "tuners/lora/layer.py": "import torch\n__all__ = ['Lora']\nclass Lora: ...\nRANK = 8",
        "core.py": "def load(path, token=None): ...\ndef new(): ...",
        "_C.cpython-311-darwin.so": "",
        "_C.pyi": "def native(dim): ...",
    },
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for release, files in RELEASES.items():
        with zipfile.ZipFile(folder / f"peft-{release}-py3-none-any.whl", "w") as wheel:
            for name, source in files.items():
                wheel.writestr(f"peft/{name}", source)
    script = ROOT / "eval" / "api_changes" / "build.py"
    subprocess.run([sys.executable, script, folder, "--out", folder], check=True)
    return Table("peft", json.loads(gzip.decompress((folder / "peft.json.gz").read_bytes())))


def test_a_name_lasts_while_a_module_getattr_serves_it(built):
    assert built.name("peft", "old").change(None) == ApiChange("removed", "0.5", "0.2")
    assert built.name("peft", "old").change("0.2.0") is None
    assert built.successor("old") == "new"


@pytest.mark.parametrize("name", ["unlisted", "expired", "Optional"])
def test_what_a_package_does_not_export_is_not_its_name(built, name):
    assert not built.name("peft", name)


def test_lazy_exports_private_modules_and_stubs_are_read(built):
    assert built.name("peft", "new").change("0.1.0") == ApiChange("added", "0.2", "0.1")
    assert built.module("peft._six").change("0.2.3") == ApiChange("removed", "0.2", "0.1")
    assert built.name("peft._C", "native")


def test_a_package_that_scans_its_folder_exports_what_its_modules_list(built):
    assert built.name("peft", "Lora").change("0.2.3") == ApiChange("added", "0.5", "0.2")
    assert not built.name("peft", "RANK")
    assert table("transformers").name("transformers", "Qwen3Model").change("4.52.4") is None


def test_a_keyword_is_removed_only_when_kwargs_goes_too(built):
    assert built.argument("load", "auth").change(None).release == "0.5"
    assert built.successor("load(auth)") == "token"


def test_inherited_fields_and_instance_attributes_are_followed(built):
    assert built.argument("Config.__init__", "seed").change(None).release == "0.2"
    assert built.member("Config", "cache").change(None).release == "0.2"
    # The class went in 0.5, which is no change to its field.
    assert built.argument("Config.__init__", "rank").change(None) is None


def test_a_gap_between_releases_is_admitted(built):
    assert built.name("peft", "old").change(None).when == "between 0.2 and 0.5"
    assert built.name("peft", "new").change(None).when == "in 0.2"
    assert built.name("peft", "load").change("0.0.2").when == "in 0.1 or earlier"


def test_a_name_that_came_back_is_missing_only_in_between():
    history = table("numpy").name("numpy", "bool")
    assert history.change("1.26.4").release == "1.24"
    assert history.change("1.23.5") is None
    assert history.change("2.1.0") is None


@pytest.mark.parametrize(
    "module", ["torch", "torch.nn", "torch.nn.functional", "torch.optim", "numpy", "numpy.linalg"]
)
def test_the_table_agrees_with_the_installed_library(module):
    library, real = module.partition(".")[0], import_module(module)
    api = table(library)
    bit = api.bit(version(library))
    listed = {name for name in api.listing("names", module, bit) if name[0] != "_"}
    callables = {name for name in dir(real) if name[0] != "_" and callable(getattr(real, name))}
    called_gone = {name for name in callables if api.name(module, name).change(version(library))}
    assert len(listed & callables) > 0.8 * len(callables)
    assert len(called_gone) <= 0.02 * len(callables), called_gone


def history_of(api, key):
    if key.endswith(")"):
        function, argument = key[:-1].split("(")
        is_class = function[0].isupper() and "." not in function
        return api.argument(f"{function}.__init__" if is_class else function, argument)
    owner, name = key.rsplit(".", 1)
    return api.name(owner, name) if key.startswith(f"{api.library}.") else api.member(owner, name)


@pytest.mark.parametrize("library", [name for name in LIBRARIES if name != "lightning"])
def test_each_replacement_is_for_something_that_a_release_removed(library):
    from_other_libraries = {"AdamW(correct_bias)", "Trainer(tokenizer)", "Optimizer(learning_rate)"}
    api = table(library)
    for key, kept in replacements()[library].items():
        if not (kept.removed or "*" in key or key in from_other_libraries):
            history = history_of(api, key)
            changes = [history.change(release) for release in api.releases]
            # A name goes with its module.
            changes.append(api.module(key.rpartition(".")[0]).change(None))
            assert any(change and change.kind == "removed" for change in changes), key


def test_an_edit_writes_only_what_its_advice_shows():
    entries = [each for library in replacements().values() for each in library.values()]
    for new in [*entries, *(each for entry in entries for each in entry.arguments.values())]:
        forms = [*new.call, *new.values.values(), *new.without.values()]
        assert all(code in new.advice for code in (new.name, new.module, new.statement, *forms))
        assert "``" not in new.advice and "`=`" not in new.advice


def test_the_data_stays_under_two_megabytes():
    assert sum(path.stat().st_size for path in DATA.iterdir()) < 2_000_000
