"""Packing jobs for another machine. The originals are gone before a job runs."""

import shutil
from dataclasses import replace

import pytest

from helpers import write_config, write_routes
from hetero_tsc import Attachment, EnvConfig, InputError, Records, load_scenario, run_reference
from hetero_tsc.shipping import Shipper, run_packed, unpack


def own(job):
    scenario, records = job
    return run_reference("own", scenario, EnvConfig(), 0, records)


def test_a_scenario_takes_all_its_files_along_and_its_records_come_back(crossroads, tmp_path):
    (folder := tmp_path / "städte, 50%" / "city").mkdir(parents=True)
    shutil.copy(crossroads, folder / "n.net.xml")
    flow = '<flow id="f" type="slow" end="60" period="5" from="left0A0" to="A0top0"/>'
    write_routes(folder / "r.xml", flow)
    (folder / "more").mkdir()
    (folder / "more/t.xml").write_text('<additional><vType id="slow" maxSpeed="4"/></additional>')
    (folder / "a.xml").write_text('<additional><include href="more/t.xml"/></additional>')
    (folder / "w.xml").write_text("<meandata/>")
    files = {"route_files": "r.xml", "additional_files": "a.xml", "weight_files": "w.xml"}
    scenario = load_scenario(write_config(folder / "s.sumocfg", net_file="n.net.xml", **files))
    expected, crates = own((scenario, Records())), []
    shipper = Shipper(lambda crate: crates.append(crate) or crate)
    packed, needed = shipper.pack(own, (scenario, Records(outputs=tmp_path / "kept")))
    shipper.pack(own, (replace(scenario, begin=10), Records()))
    shutil.rmtree(folder)
    assert unpack(run_packed(packed, *needed)) == expected and expected.vehicles == 12
    assert (tmp_path / "kept" / "tripinfo.xml").exists()
    assert len(crates) == 1  # for both jobs


def test_an_attachment_travels_and_an_error_comes_back(tmp_path):
    def complain(attachment):
        raise InputError((attachment.path / "why.txt").read_text())

    (tmp_path / "why.txt").write_text("no reason")
    packed, needed = Shipper(lambda crate: crate).pack(complain, Attachment(tmp_path))
    (tmp_path / "why.txt").unlink()
    with pytest.raises(InputError, match="no reason"):
        unpack(run_packed(packed, *needed))
