import subprocess
import sys

HEAVY = "polars numpy scipy sqlalchemy streamlit plotly langgraph pydantic matplotlib typst apprise alembic"


def test_help_imports_no_heavy_library():
    script = (
        "import sys; from oversight_health.cli.app import app\n"
        "app(['--help'], standalone_mode=False); print('LOADED', *sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    help_text, _, loaded = printed.partition("LOADED")
    assert "check" in help_text
    assert "typer" in loaded.split()
    assert set(HEAVY.split()).isdisjoint(loaded.split())
