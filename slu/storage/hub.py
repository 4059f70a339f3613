"""Downloads from the Hugging Face Hub, pinned to revisions and cached."""

from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

from slu.runtime.errors import UserError

REVISIONS = {
    "nvidia/parakeet-tdt-0.6b-v3": "541d1f99c6b0c3cd0b11a95167540bb8edefd82b",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "rhasspy/piper-voices": "787e2bde51f316fdd6727dbe37b765f37c766413",
}
NOT_SERVED_STATUS_CODES = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class HubFile(NamedTuple):
    repository: str
    name: str


class DownloadError(UserError):
    """The Hub is unreachable, or does not serve a file."""


def download_files(files: Sequence[HubFile], later_files: Sequence[HubFile] = (), advice: str = "") -> list[Path]:
    """Return the local paths of `files`. A file that is already cached causes no network request.

    A `DownloadError` also lists the `later_files` that the caller will need, and ends with `advice`.
    """
    try:
        return [_find_cached_file(file) or _download_file(file) for file in files]
    except Exception as error:  # The Hub client propagates arbitrary HTTP, proxy and file system exceptions.
        missing_files = [file for file in (*files, *later_files) if not _find_cached_file(file)]
        commands = "".join(f"  hf download {file.repository} {file.name}\n" for file in missing_files)
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise DownloadError(
            f"cannot download from {constants.ENDPOINT}: {cause}\nCheck the names below and the network, and try "
            f"again. Or run these commands on another machine and copy its Hugging Face cache here:\n{commands}"
            f"{advice}".rstrip()
        ) from error


def _download_file(file: HubFile) -> Path:
    """Download `file` from the pinned revision, or from `main` if that revision does not serve it."""
    try:
        return Path(hf_hub_download(file.repository, file.name, revision=REVISIONS[file.repository]))
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        # The client wraps a response without the Hub's own error code, such as a mirror's, as a cache miss.
        cause = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        if not isinstance(cause, errors.HfHubHTTPError) or cause.response.status_code not in NOT_SERVED_STATUS_CODES:
            raise
    # A voice may be newer than the pinned revision, and a mirror may serve only `main`.
    return Path(hf_hub_download(file.repository, file.name))


def _find_cached_file(file: HubFile) -> Path | None:
    """Return the cached path of `file` in the pinned revision, else in any revision, else None.

    Looking up `main` would not suffice, since that reference advances whenever another file is downloaded.
    """
    snapshots_directory = Path(constants.HF_HUB_CACHE, f"models--{file.repository.replace('/', '--')}", "snapshots")
    for revision in (REVISIONS[file.repository], *sorted(path.name for path in snapshots_directory.glob("*"))):
        cached_path = try_to_load_from_cache(file.repository, file.name, revision=revision)
        if isinstance(cached_path, str):
            return Path(cached_path)
    return None
