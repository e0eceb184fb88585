"""Downloads a box of roads from an Overpass server, as a considerate client.

The public servers ask for one request at a time from a client that names itself. They answer 429
to one that is over its rate, and 504 when they lack the resources that a query declares. A query
that fails while it runs still comes back as 200, with a ``<remark>``.
"""

import math
import re
from importlib.metadata import version
from pathlib import Path

from hetero_phasegen import HeteroError, InputError
from hetero_phasegen.files import MAX_UNPACKED_BYTES, top_elements
from hetero_tsc.maps.osm import ROAD_CLASSES, Box, is_map

OVERPASS_URL = "https://overpass-api.de/api/interpreter"
MAX_AREA_KM2 = 400
_TIMEOUT_S, _MEMORY_BYTES = 180, 2**29  # the servers' defaults; asking more is refused sooner
_RETRIES, _PAUSE_S = 2, 30.0
_KM_PER_DEGREE = 111.2


def download(box: Box, path: Path, url: str) -> Path:
    import requests  # slow to import
    from urllib3.util import Retry

    class Pausing(Retry):
        def get_backoff_time(self) -> float:  # where the server names no time of its own
            return _PAUSE_S

    width = (box.east - box.west) * math.cos(math.radians((box.south + box.north) / 2))
    if (area := width * (box.north - box.south) * _KM_PER_DEGREE**2) > MAX_AREA_KM2:
        raise InputError(
            f"the box covers {area:,.0f} km², and the limit for a download is {MAX_AREA_KM2}: "
            "import a .pbf extract instead"
        )
    query = (
        f"[out:xml][timeout:{_TIMEOUT_S}][maxsize:{_MEMORY_BYTES}];"
        f'way["highway"~"^({"|".join(ROAD_CLASSES)})$"]({",".join(map(str, box))})->.roads;'
        '(.roads;node(w.roads);relation(bw.roads)["type"="restriction"];);out body;'
    )
    retry = Pausing(
        _RETRIES,
        connect=0,
        read=0,
        status_forcelist=(429, 504),
        allowed_methods=None,
        raise_on_status=False,
    )
    try:
        with requests.Session() as session:
            session.mount(url, requests.adapters.HTTPAdapter(max_retries=retry))
            session.headers["User-Agent"] = f"hetero-tsc/{version('hetero-tsc')}"
            reply = session.post(url, {"data": query}, timeout=(15, _TIMEOUT_S + 30), stream=True)
            if reply.status_code != 200:
                raise HeteroError(_refusal(reply.status_code, reply.text))
            with path.open("wb") as stream:
                for chunk in reply.iter_content(2**20):
                    if stream.write(chunk) and stream.tell() > MAX_UNPACKED_BYTES:
                        raise HeteroError(
                            "the download is over the size limit: choose a smaller box"
                        )
    except requests.RequestException as error:
        raise HeteroError(f"cannot download from {url}: {type(error).__name__}") from None
    _check_whole(path)
    return path


def _refusal(status: int, page: str) -> str:
    if status in (429, 504):
        why = "too many requests" if status == 429 else "it is too busy"
        return f"Overpass refused {_RETRIES + 1} times ({status}, {why}): try again later"
    _, _, cause = re.sub(r"<[^>]*>", "", page).partition("Error:")
    return f"Overpass answered {status}: {' '.join(cause.split())[:200] or 'no reason given'}"


def _check_whole(path: Path) -> None:
    try:
        remarks = (
            [e.text or "" for e in top_elements(path) if e.tag == "remark"]
            if is_map(path)
            else None
        )
    except InputError:
        remarks = None
    if remarks is None:
        raise HeteroError("Overpass sent something that is not a whole map: try again later")
    if errors := [remark.strip() for remark in remarks if "error" in remark]:
        raise HeteroError(f"Overpass gave up ({errors[0]}): choose a smaller box, or try later")
