"""How soon the console shows a flame graph of 200,000 distinct stacks, and what a zoom costs."""

import json
import random
import subprocess
from pathlib import Path

import console
from fleet import run_fleet

STACKS = 200_000
METHODS = 20_000
SERVER_FRAMES = 15


def method(number: int) -> str:
    module = f"Shop.Area{number % 40}" if number % 3 else f"System.Library{number % 40}"
    return f"{module}!{module}.Service{number // 12}.Handle{number}(Request, CancellationToken)"


def deep_stacks() -> list[tuple[int, ...]]:
    """Each leaves an earlier one at a random frame, and goes on for one to six frames."""
    chance = random.Random(1)
    stacks = [tuple(range(SERVER_FRAMES))]
    seen = set(stacks)
    while len(stacks) < STACKS:
        earlier = chance.choice(stacks)
        kept = chance.randint(max(SERVER_FRAMES, len(earlier) - 3), len(earlier))
        stack = earlier[:kept] + tuple(chance.choices(range(METHODS), k=chance.randint(1, 6)))
        if stack not in seen:
            seen.add(stack)
            stacks.append(stack)
    return stacks


def write_profile(path: Path) -> None:
    """As speedscope, which spells each name once."""
    profile = {"type": "sampled", "unit": "none", "samples": deep_stacks(), "weights": [1] * STACKS}
    frames = [{"name": method(number)} for number in range(METHODS)]
    schema = "https://www.speedscope.app/file-format-schema.json"
    path.write_text(
        json.dumps({"$schema": schema, "shared": {"frames": frames}, "profiles": [profile]})
    )


def run() -> bool:
    print(f"flame: {STACKS:,} distinct stacks", flush=True)
    with run_fleet() as fleet:
        write_profile(fleet.directory / "large.json")
        fleet.run("import", fleet.directory / "large.json", "--label", "service=large")
        try:
            console.run_in_browser(
                fleet, "flame.bench.js", collector=fleet.collector.pid, rows=SERVER_FRAMES
            )
        except subprocess.CalledProcessError:
            return False
        return True
