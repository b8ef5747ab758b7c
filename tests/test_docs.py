"""The docs cannot drift: their commands run, their settings load, and they name everything a user can meet."""

import re
import shlex
import tomllib
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel
from typer.main import get_command

from oversight_health.analytics.causes import KINDS
from oversight_health.analytics.people.people_rules import RULES
from oversight_health.cli.app import app
from oversight_health.settings import Settings, settings_from
from tests.support.reference import filled

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
COMMANDS = get_command(app).commands
BASES = (".", "src/oversight_health", "analytics")


def text_of(*patterns):
    return "\n".join(page.read_text(encoding="utf-8") for pattern in patterns for page in ROOT.glob(pattern))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands_in(page):
    """The arguments of each `oversight` line in the page's shell blocks, without redirections and comments."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    found = (re.search(r"(?:^|[\s/])oversight ([a-z][^|>&]*)", line.partition(" #")[0]) for line in lines)
    return [shlex.split(match[1]) for match in found if match]


def keys_of(model):
    for name, field in model.model_fields.items():
        tables = [kind for kind in (field.annotation, *get_args(field.annotation)) if isinstance(kind, type)]
        inner = [key for table in tables if issubclass(table, BaseModel) for key in keys_of(table)]
        yield from inner or [name]


each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def test_every_setting_is_documented():
    assert [key for key in keys_of(Settings) if f"`{key}`" not in text_of("docs/settings.md")] == []


def test_every_finding_kind_is_documented():
    assert [kind for kind in KINDS if f"`{kind}`" not in text_of("docs/methods/*.md")] == []


def test_every_condition_on_people_is_explained():
    page = text_of("docs/methods/people.md").lower()
    conditions = {name for rule in RULES if rule.status != "insufficient_data" for name in rule.needs}
    assert [name for name in conditions if f"\n| {name} |" not in page] == []


@each_page
def test_generated_regions_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert text == filled(text), "Run `make docs`."


def test_the_record_columns_are_documented():
    assert "<!-- generated: columns -->" in text_of("docs/**/*.md")


def test_a_stale_region_is_filled_again_and_an_unknown_one_is_refused():
    page = filled("Before\n<!-- generated: commands -->\nstale\n<!-- end -->\nAfter")
    assert re.fullmatch(
        r"Before\n<!-- generated: commands -->\n.*`oversight check`.*month\\\|week.*\n<!-- end -->\nAfter",
        page,
        re.DOTALL,
    )
    assert "stale" not in page
    with pytest.raises(LookupError, match="colums"):
        filled("<!-- generated: colums -->\n<!-- end -->")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_documented_and_has_an_example(name):
    assert f"`oversight {name}" in text_of("docs/commands.md")
    assert f"oversight {name}" in COMMANDS[name].help


@each_page
def test_documented_commands_and_settings_are_valid(page, tmp_path):
    for name, *args in commands_in(page):
        assert COMMANDS[name].make_context(name, args).args == []
    for block in blocks(page, "toml"):
        assert (
            settings_from(tomllib.loads(block), tmp_path / "oversight.toml").model_fields_set > {"history"}
            or "history" in block
        )


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


def test_every_page_is_in_a_table_of_the_readme():
    rows = "\n".join(line for line in text_of("README.md").splitlines() if line.startswith("|"))
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES if page != ROOT / "README.md"]
    assert [path for path in paths if f"]({path})" not in rows] == []


def test_named_source_files_exist():
    named = re.findall(
        r"`(?:python )?([\w/]+/[\w/]*(?:\.py)?)[ `]", text_of("docs/architecture.md", "docs/methods*/*.md")
    )
    named += re.findall(r"[\w/]+/\w+\.py", text_of("docs/methods.md", "docs/performance.md"))
    assert len(named) > 20
    assert [name for name in named if not any((ROOT / base / name).exists() for base in BASES)] == []


def json_keys(value):
    """Without the keys that are a user's own words or settings."""
    if isinstance(value, list):
        for item in value:
            yield from json_keys(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield re.sub(r"^(rate|observed|predicted)_(low|high)$", r"\1", key)
            if key not in ("policy", "skipped", "columns", "unknown_answers"):
                yield from json_keys(item)


def test_the_examples_run_in_order_and_their_json_is_documented(oversight, tmp_path):
    (tmp_path / "checkpoints.sqlite").write_bytes((ROOT / "sample_data/it-agent.sqlite").read_bytes())
    examples = [*commands_in(ROOT / "README.md"), *commands_in(ROOT / "docs/commands.md")]
    for args in examples:
        if args[0] != "dashboard":
            result = oversight(*args)
            assert result.exit_code in ((0, 1) if args[0] == "check" else (0,)), (args, result.stderr)
    (program,) = blocks(ROOT / "docs/commands.md", "python")
    exec(program, variables := {})
    keys, page = set(json_keys(variables["assessment"].to_dict())), text_of("docs/commands.md")
    assert "tells" in keys
    assert [key for key in keys if not re.search(rf"`{key}(\[\])?`", page)] == []
