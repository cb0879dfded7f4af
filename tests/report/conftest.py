import dataclasses
import json
import shutil

import pytest
from oxides import rutile_110
from playwright.sync_api import sync_playwright
from toy import write_campaign

from catsieve.campaign.ledger import open_ledger
from catsieve.commands.run import run
from catsieve.execution.jobs import attempts, job
from catsieve.records import Result
from catsieve.search.proposal import next_plan

NASTY = '=1+1 </script><img src=x onerror="window.hacked=1"> $x^$ \\ "q"\nsecond line'


@pytest.fixture(scope="session")
def nasty():
    return NASTY


@pytest.fixture(scope="session")
def searched(tmp_path_factory):
    """Sixty results of the toy calculator, one failure whose reason is markup, and one that desorbed far down."""
    folder = write_campaign(tmp_path_factory.mktemp("report") / "<i>mine")
    run(folder, max_calculations=60)
    ledger = open_ledger(folder)
    last = ledger.entries[-1].result
    gone = dataclasses.replace(
        last.structure, positions_A=last.structure.positions_A + 6.0 * (last.structure.numbers < 20)[:, None]
    )
    ledger.campaign.store.add(
        [
            Result(
                "afailed", "unconverged", last.settings, NASTY, energy_eV=-999.0, structure=last.structure, source=NASTY
            ),
            dataclasses.replace(
                last, id="agone", structure=gone, energy_eV=-999.0, campaign_settings={}, source="old/gone"
            ),
        ]
    )
    return folder


@pytest.fixture(scope="session")
def surfaces(tmp_path_factory):
    """Oxygen reduction and hydrogen evolution on three alloy surfaces, with vibrations, run to its end with EMT."""
    folder = tmp_path_factory.mktemp("surfaces")
    system = {
        "kind": "surfaces",
        "metals": ["Cu", "Pt"],
        "host": "Pt",
        "size": [2, 2, 2],
        "compositions": ["Cu1Pt3", "Cu2Pt2", "Cu3Pt1"],
        "modes": ["O-fcc", "OH-atop", "OOH-atop", "H-atop"],
        "paths": ["orr", "her"],
        "corrections": {"vibrations": True},
    }
    # EMT would break the adsorbates, so every start counts as relaxed.
    engine = {"kind": "ase", "calculator": "emt", "fmax_eV_per_A": 100}
    (folder / "campaign.yaml").write_text(json.dumps({"system": system, "engine": engine}))
    return run_here(folder)


@pytest.fixture(scope="session")
def rutile(tmp_path_factory):
    """A vacancy at the cell's edge and a dopant in TiO2(110), part of the way through, on the lattice model."""
    folder = tmp_path_factory.mktemp("rutile")
    rutile_110((4, 1)).write(slab := folder / "slab.extxyz")
    defects = {"vacancy": {"remove": [24]}, "doped": {"substitute": {0: "Nb"}}}
    system = {"kind": "polarons", "slab": slab.name, "cation": "Ti", "defects": defects}
    engine = {"kind": "ase", "calculator": "polaron-model", "parameters": {"slab": str(slab), "cation": "Ti"}}
    (folder / "campaign.yaml").write_text(json.dumps({"system": system, "engine": engine}))
    return run_here(folder, rounds=2)


def run_here(folder, rounds=20):
    ledger = open_ledger(folder)
    for _ in range(rounds):
        if not (picks := next_plan(ledger, [], 16).picks):
            break
        for pick in picks:
            where = folder / attempts.claim(ledger, pick, "local").source
            for step in (job.write_inputs, job.calculate, job.store_result):
                step(where)
        ledger.refresh()
    return folder


@pytest.fixture(scope="session")
def browsers(need):
    """With WebGL and without. Drawing in 3D with no graphics card is slow, so few tests ask for it."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "chromium on PATH")
    switches = {True: [], False: ["--disable-gpu", "--disable-software-rasterizer", "--disable-3d-apis"]}
    with sync_playwright() as playwright:
        yield {webgl: playwright.chromium.launch(executable_path=program, args=own) for webgl, own in switches.items()}


@pytest.fixture
def show(browsers):
    """Opens a file with no network, and fails the test if the page asks for anything or has an error."""
    pages, faults = [], []

    def open_page(path, width=1280, webgl=False, **device):
        page = browsers[webgl].new_page(offline=True, viewport={"width": width, "height": 800}, **device)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
