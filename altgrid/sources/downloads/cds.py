"""Jobs at the Copernicus Climate Data Store, through ECMWF's client. They outlive a command."""

import logging
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

from altgrid.errors import AltgridError, TemporaryError, import_extra
from altgrid.files import digest, write_bytes
from altgrid.sources.downloads import transfer

log = logging.getLogger(__name__)

ADDRESS = "https://cds.climate.copernicus.eu/api"
LONGEST_QUEUE_HOURS = 12
FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 1.0, 60.0

# The prefix of the variables, the variable that names the file, and the usual file.
_SETTINGS = (
    ("ECMWF_DATASTORES", "ECMWF_DATASTORES_RC_FILE", "~/.ecmwfdatastoresrc"),
    ("CDSAPI", "CDSAPI_RC", "~/.cdsapirc"),
)


def account() -> tuple[str, str]:
    """The address and key, from where either of ECMWF's two clients keeps them."""
    config = import_extra("ecmwf.datastores.config", "fetch")
    for prefix, file_variable, usual in _SETTINGS:
        path = Path(os.environ.get(file_variable, usual)).expanduser()
        try:
            stored = config.read_config(str(path)) if path.is_file() else {}
        except ValueError:
            raise AltgridError(f"Cannot read {path}. Save it as plain text.") from None
        url, key = (
            os.environ.get(f"{prefix}_{n.upper()}") or stored.get(n) for n in ("url", "key")
        )
        if key:
            key = key.strip().strip("\"'")
            if not (key.isascii() and key.isprintable()):
                raise AltgridError("The CDS key has stray characters in it. Paste it again.")
            return (url or ADDRESS).rstrip("/"), key
    raise AltgridError(
        "ERA5-Land needs a key to the Climate Data Store. Copy yours from your profile at "
        "https://cds.climate.copernicus.eu into CDSAPI_KEY, or into ~/.cdsapirc as key: YOUR-KEY."
    )


class DataStore:
    """Each job's number is kept in a folder, so that a later command picks the job up."""

    def __init__(self, dataset: str, tries: int) -> None:
        self.dataset, self.tries = dataset, tries

    @cached_property
    def _client(self) -> Any:
        url, key = account()
        wait = transfer.FIRST_WAIT_SECONDS * 5
        with warnings.catch_warnings(action="ignore"):  # About its notice board being unreachable
            return import_extra("ecmwf.datastores", "fetch").Client(
                url, key, progress=False, maximum_tries=self.tries, retry_after=wait
            )

    def submit(self, request: dict[str, Any], folder: Path) -> Any:
        """The job for this request: an earlier command's if it is still good, else a new one."""
        ticket = self._ticket(request, folder)
        with self._explained():
            if ticket.exists() and (job := self._earlier_job(ticket.read_text())):
                return job
            job = self._client.submit(self.dataset, request)
        write_bytes(ticket, job.request_id.encode())
        return job

    def result(self, request: dict[str, Any], folder: Path, label: str) -> tuple[str, int]:
        """Wait for the job, and return the address and size of its file."""
        job = self.submit(request, folder)
        started, pause = time.monotonic(), FIRST_POLL_SECONDS
        with self._explained():
            while not job.results_ready:
                waited = time.monotonic() - started
                if waited > LONGEST_QUEUE_HOURS * 3600:
                    raise TemporaryError(
                        f"{label} is still in the CDS queue. Run the same command later: it keeps "
                        "its place."
                    )
                if pause in (FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS):
                    log.info("%s: %s at the CDS (%.0f min)", label, job.last_status, waited / 60)
                time.sleep(pause)
                pause = min(pause * 1.5, LONGEST_POLL_SECONDS)
            results = job.get_results()
            return results.location, results.content_length

    def forget(self, request: dict[str, Any], folder: Path) -> None:
        self._ticket(request, folder).unlink(missing_ok=True)

    def _ticket(self, request: dict[str, Any], folder: Path) -> Path:
        return folder / f"{digest(self.dataset, request)}.job"

    def _earlier_job(self, number: str) -> Any:
        try:
            job = self._client.get_remote(number)
            if (status := job.status) == "successful":
                job.get_results()  # Results expire before their jobs do.
        except import_extra("requests", "fetch").HTTPError as error:
            if error.response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                return None
            raise
        return job if status in ("accepted", "running", "successful") else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The client's failures as ours. They are not chained, since they may quote the key."""
        requests = import_extra("requests", "fetch")
        processing = import_extra("ecmwf.datastores.processing", "fetch")
        url, key = account()
        later = "Run the same command later to continue."
        try:
            yield
        except (requests.HTTPError, processing.ProcessingFailedError) as error:
            said = " ".join(str(error).replace(key, "***").split("\n", 1)[-1].split())[:400]
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status == HTTPStatus.UNAUTHORIZED:
                remedy = "Copy the key again from your CDS profile."
            elif "licen" in said.lower():
                remedy = f"Accept it at {url.removesuffix('/api')}/datasets/{self.dataset}."
            elif "cost limit" in said.lower():
                remedy = "Ask for less at once with --years-per-request."
            elif status is None or status in transfer.PASSING_STATUSES or "job" in said.lower():
                raise TemporaryError(f"The CDS failed: {said}. {later}") from None
            else:
                remedy = "Check the run's years and the input's variable."
            raise AltgridError(f"The CDS refused: {said.rstrip('.')}. {remedy}") from None
        except (requests.RequestException, processing.LinkError, KeyError) as error:
            raise TemporaryError(
                f"No usable answer from the CDS at {transfer.host_of(url)} "
                f"({type(error).__name__}). Check the network and the address. {later}"
            ) from None
