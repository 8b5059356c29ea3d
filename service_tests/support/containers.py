"""The container files, read so that their commands can run as plain processes."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


def arguments(service, program):
    first, *rest = SERVICES[service]["command"]
    assert first == program
    return rest


def install_as_the_image_does(root, extra):
    """Its COPY and pip steps, with `root` for /. Returns the folder that holds the package.

    Nothing is downloaded: the present environment must already have the locked versions.
    """
    folder, target = root, root / "installed"
    allowed = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    for instruction, text in re.findall(r"(?m)^(WORKDIR|COPY|RUN(?= pip)) (.*)", DOCKERFILE):
        words = [re.sub("^/", f"{root}/", word) for word in text.replace("$EXTRA", extra).split()]
        if instruction == "WORKDIR":
            folder = Path(words[0])
        elif instruction == "COPY":
            *sources, destination = (word for word in words if word != "--from=wheel")
            for source in sources:
                assert source.startswith((str(root), *allowed)), f".dockerignore hides {source}"
                _copy(ROOT / source, folder / destination)
        else:
            command = f"{sys.executable} -m {' '.join(words)} --quiet --no-index"
            if "--requirement" in words:
                command += " --dry-run"
            elif words[1] == "install":
                command += f" --target {target}"
            environment = os.environ | {"PYTHONPATH": ""}
            subprocess.run(command, shell=True, cwd=folder, env=environment, check=True)
    return target


def _copy(source, destination):
    if source.is_dir():
        shutil.copytree(source, destination, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        destination.mkdir(exist_ok=True)
        shutil.copy(source, destination)
