"""Download one wheel of each minor release: python eval/api_changes/download.py FOLDER"""

import re
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

# The first release to read. The PyTorch family starts in 2020: 1.8 and 1.9 removed much.
FIRST = {
    "torch": "1.7",
    "torchvision": "0.8",
    "torchaudio": "0.7",
    "numpy": "1.19",
    "transformers": "4.16",
    "huggingface-hub": "0.4",
    "diffusers": "0.3",
    "peft": "0.1",
    "trl": "0.2",
    "accelerate": "0.6",
    "datasets": "1.18",
    "lightning": "1.8",
    "pytorch-lightning": "1.4",
    "sentence-transformers": "2.3",
    "timm": "0.6",
}
# The macOS wheels have the same Python files as the others, and no CUDA libraries.
WHEELS = (
    *("--only-binary", ":all:", "--ignore-requires-python"),
    *("--platform", "macosx_14_0_arm64", "--platform", "macosx_10_15_x86_64"),
)
# No one Python has wheels of every release.
PYTHONS = ("3.12", "3.9")


def pip_download(python: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--python-version", python]
    return subprocess.run([*command, *WHEELS, *arguments], capture_output=True, text=True)


def last_patches(library: str, python: str) -> dict[tuple[int, ...], Version]:
    # Asked for a version that does not exist, pip lists those with a wheel. `pip index` would
    # list source archives too.
    refusal = pip_download(python, f"{library}==0.0.0.0.1").stderr
    offered = re.search(r"\(from versions: (.*)\)", refusal)
    if not offered:
        sys.exit(refusal)
    first = Version(FIRST[library])
    versions = sorted(map(Version, offered[1].split(", ")))
    return {v.release[:2]: v for v in versions if v >= first and not v.is_prerelease}


def main(folder: Path) -> None:
    have = {(name, v.release[:2]) for name, v, *_ in map(parse_wheel_filename, wheels(folder))}
    for python in PYTHONS:
        wanted = []
        for library in map(canonicalize_name, FIRST):
            patches = last_patches(library, python)
            wanted.append(
                [f"{library}=={v}" for s, v in patches.items() if (library, s) not in have]
            )
            have |= {(library, series) for series in patches}
        # pip takes one version of a library at a time.
        for batch in zip_longest(*map(reversed, wanted)):
            pins = [pin for pin in batch if pin]
            print(*pins, flush=True)
            if (done := pip_download(python, "--dest", str(folder), *pins)).returncode:
                sys.exit(done.stderr)


def wheels(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("*.whl")]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
