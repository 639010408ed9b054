"""Telling a ray tracer's output by its names or first lines. It loads no reader, as all sources come here."""

import re
from pathlib import Path

from beamtrack.formats.guards import natural_key

TRACES_FOLDER, JSON_TRACE = Path("Output/Ns3/QdFiles"), "qdOutput.json"
TEXT_TRACE = re.compile(r"Tx(\d{1,6})Rx(\d{1,6})\.txt")
_NUMBER = r"\d*\.?\d+"
# Any steps without rays, the first count, and the first delay, which is far below a second.
_START = re.compile(rf"(?:0[,;\s]+)*[1-9]\d*[,; \t]*\n\s*(?:{_NUMBER}e-|0\.000)", re.IGNORECASE)
_JSON_START = re.compile(r"[\[\s]*\{[^\[{]*\btx\s*:[^\[{]*\bdelay\s*:", re.IGNORECASE)
_START_CHARACTERS = 2**16
_POWER_FILE = re.compile(r"power_(t\d+_tx\d+_r\d+)(\.npz|\.npy|\.mat)")


def is_channel_path(path: Path) -> bool:
    """Whether a folder or a text file is one channel source: a NIST Q-D trace or a DeepMIMO scenario."""
    return is_trace(path) or (path.is_dir() and bool(deepmimo_links(path)))


def is_trace(path: Path) -> bool:
    """Whether the file is a trace, or the folder holds some."""
    if path.is_dir():
        folder = folder_of_traces(path)
        return (folder / JSON_TRACE).is_file() or bool(text_traces(folder))
    if not path.is_file() or path.suffix.lower() not in (".txt", ".csv", ".dat", ".json"):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = re.sub(r"(?m)^[#%].*", "", file.read(_START_CHARACTERS)).replace('"', "").lstrip()
    return bool((_JSON_START if path.suffix.lower() == ".json" else _START).match(start))


def folder_of_traces(folder: Path) -> Path:
    return folder / TRACES_FOLDER if (folder / TRACES_FOLDER).is_dir() else folder


def text_traces(folder: Path) -> dict[tuple[int, int], Path]:
    matches = ((TEXT_TRACE.fullmatch(path.name), path) for path in folder.iterdir())
    return {(int(match[1]), int(match[2])): path for match, path in matches if match}


def deepmimo_links(folder: Path) -> dict[str, str]:
    """The suffix of the files of each transmitter and receiver set in the folder, by their name."""
    matches = (_POWER_FILE.fullmatch(path.name) for path in sorted(folder.iterdir(), key=natural_key))
    return {match[1]: match[2] for match in matches if match}
