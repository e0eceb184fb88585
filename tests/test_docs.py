"""The manual's code runs, and its commands are ones that the command line takes."""

import re
import shlex
import shutil
import subprocess
import sys

import gymnasium as gym
import pytest

from helpers import ROOT, write_config, write_routes
from hetero_agents.checkpoint import FORMAT_VERSION
from hetero_bench.cli import cli
from hetero_bench.sweep.reader import read_plan

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_a_pages_python_runs_from_top_to_bottom(page, crossroads, tmp_path):
    shutil.copy(crossroads, tmp_path / "city.net.xml")
    flow = '<flow id="{0}" end="120" period="8" from="{0}0A0" to="A0right0"/>'
    write_routes(tmp_path / "city.rou.xml", flow.format("left"), flow.format("top"))
    write_config(
        tmp_path / "city.sumocfg", net_file="city.net.xml", route_files="city.rou.xml", end=150
    )
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    python("page.py", cwd=tmp_path)


def test_commands_and_sweep_files_parse(tmp_path):
    shell = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    commands = re.findall(r"^(?:\.venv/bin/)?hetero-tsc (.*)", shell, re.MULTILINE)
    assert len(commands) > 10
    for name, *arguments in (shlex.split(line, comments=True) for line in commands):
        cli.commands[name].make_context(name, arguments)
    for block in (block for page in PAGES for block in blocks(page, "toml")):
        (tmp_path / "s.toml").write_text(block)
        assert read_plan(tmp_path / "s.toml", tmp_path).studies


def test_the_manual_names_the_checkpoints_version():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    assert f"| checkpoints and training runs | {FORMAT_VERSION} |" in page


def test_the_animation_is_made_by_the_product(tmp_path):
    python(ROOT / "docs/examples/animation.py", cwd=tmp_path)
    assert (tmp_path / "animation.gif").stat().st_size > 50_000


@pytest.mark.extras
def test_stable_baselines_learns(tmp_path):
    printed = python(ROOT / "docs/examples/maskable_ppo.py", cwd=tmp_path)
    before, after = map(float, re.findall(r"([\d.]+) s", printed))
    assert after < before / 2


@pytest.mark.extras
def test_a_geometric_model_drives_the_env(tmp_path):
    assert "delay: " in python(ROOT / "docs/examples/geometric.py", cwd=tmp_path)


@pytest.mark.extras
def test_record_video(grid, tmp_path):
    env = gym.make("HeteroTSC-v0", net=grid, duration=50, render_mode="rgb_array")
    with gym.wrappers.RecordVideo(env, str(tmp_path / "videos")) as recorded:
        recorded.reset(seed=0)
        for _ in range(10):
            recorded.step(recorded.action_space.sample())
    (video,) = (tmp_path / "videos").glob("*.mp4")
    assert video.stat().st_size > 5000
