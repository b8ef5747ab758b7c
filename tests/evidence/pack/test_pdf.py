import re
import subprocess
from io import BytesIO
from shutil import copy

import pytest
import typst
from pypdf import PdfReader

from oversight_health.connectors.errors import OversightError, SettingsError
from oversight_health.evidence.pack import fonts, pdf
from oversight_health.evidence.pack.contents import contents_of
from oversight_health.evidence.pack.outputs import pdf_bytes
from oversight_health.workspace import Workspace
from tests.support.reports import approvals, pages_of, program, report_of

SCRIPTS = ["王小明", "김민준", "محمد", "דוד", "प्रिया", "สมชาย", "Γιώργος", "Наталья", "Nguyễn"]


@pytest.fixture(scope="module")
def sample():
    workspace = Workspace.open(sample=True)
    return workspace.report(workspace.read(), "2026-06", "2026-07-02")


@pytest.fixture(scope="module")
def sample_pdf(sample):
    return pdf_bytes(sample)


def pdftotext(data, *options):
    command = [program("pdftotext"), *options, "-", "-"]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout.decode()


def fonts_for(text):
    try:
        return fonts.typefaces_for(text, None).files
    except fonts.MissingFontError:
        pytest.skip("The Noto fonts are not installed")


def assert_nothing_is_clipped_or_blank(data):
    """Every word lies between the margins and clear of the footer, and every page has more than its footer."""
    boxes = pdftotext(data, "-bbox")
    for page in boxes.split("<page ")[1:]:
        words = [
            tuple(map(float, box)) for box in re.findall(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)"', page)
        ]
        body = [word for word in words if word[1] < 795]
        assert len(body) > 10
        assert all(left > 52 and right < 544 and top > 45 and bottom < 788 for left, top, right, bottom in body)


def test_page_one_has_the_verdict_the_three_numbers_and_what_needs_action(sample, sample_pdf):
    first = pages_of(sample_pdf)[0]
    may, june = (month.queue for month in sample.assessment.months[-2:])
    assert sample.verdict.headline in first
    assert f"Approval rate {june.approval_rate:.0%}" in first
    assert f"May 2026: {may.approval_rate:.0%} Flagged if above 95%" in first
    for words in ("◆ Alert", "Median wait", "Top approver's share", "A refused action ran anyway", "Marta Lindgren"):
        assert words in first
    assert "June 2026 has not been signed off." in first


def test_the_status_beside_the_median_wait_says_that_it_is_about_haste(tmp_path):
    report = report_of(tmp_path, approvals(each=40, hasty=["Ana Ruiz"]))
    assert re.fullmatch(r"(Watch|Alert): 33% too fast to read", contents_of(report).headlines[1].status.text)


def test_the_sections_come_in_order(sample_pdf):
    titles = [entry.title for entry in PdfReader(BytesIO(sample_pdf)).outline if not isinstance(entry, list)]
    assert titles[titles.index("Trends") :] == [
        *("Trends", "Gates", "Approvers", "Findings", "Second reviews", "Controls", "Actions", "What to change"),
        *("Evidence readiness", "Sign-off", "Completeness", "Obligations", "Method and limits", "Appendix"),
    ]


def test_every_finding_and_source_is_shown(sample, sample_pdf):
    text = "".join(pages_of(sample_pdf)).replace(" ", "")
    assert [finding.id for finding in sample.verdict.findings if finding.id not in text] == []
    for source in sample.inputs.sources:
        assert f"{source.name}{source.kind}{source.rows_read:,}{source.records:,}0{source.digest or 'Newest'}" in text


def test_every_page_of_the_sample_says_it_is_simulated(sample_pdf):
    assert all("Simulated data" in page for page in pages_of(sample_pdf))
    assert_nothing_is_clipped_or_blank(sample_pdf)


def test_obligations_are_offered_evidence_and_say_what_was_not_checked(sample_pdf):
    text = " ".join(pages_of(sample_pdf))
    for words in ("Article 12", "Article 14", "Article 26", "GDPR, Article 22", "NIST AI RMF", "ISO/IEC 42001"):
        assert words in text
    assert text.count("Not against the text") == 2
    assert re.findall(r"\w+ \w+ \w+ \w+ compl(?:ian|ie|y)\w+", text) == ["no figure here shows compliance"]


def test_a_period_without_records_gives_no_green_light(tmp_path):
    data = pdf_bytes(report_of(tmp_path, approvals(), "2026-01"))
    assert "Not enough data" in pages_of(data)[0]
    assert "✓" not in "".join(pages_of(data))
    assert_nothing_is_clipped_or_blank(data)


def test_page_one_says_what_records_without_names_or_times_cannot_show(tmp_path):
    rows = [{"outcome": row["outcome"], "decided_at": row["decided_at"][:10]} for row in approvals()]
    data = pdf_bytes(report_of(tmp_path, [*rows, {"outcome": "approved"}]))
    first, *rest = pages_of(data)
    for words in ("Median wait not known", "only in part: who decided", "1 row in the sources could not be used"):
        assert words in first
    assert "Simulated" not in first
    assert "Cannot be computed" in rest[0]
    assert_nothing_is_clipped_or_blank(data)


def test_markup_stays_text(tmp_path):
    names = ['=HYPERLINK("x")', "#strong[x]", "$\\frac{a$", "*b* _c_ `d`", "<b>&amp;", '#read("log.csv")']
    report = report_of(tmp_path, approvals(names, ["$x^$ #pagebreak()"], each=40, hasty=names[:2]))
    first, *rest = pages_of(pdf_bytes(report))
    assert all(name in first for name in names[:2])
    assert all(name in " ".join(rest) for name in [*names, "$x^$ #pagebreak()"])


def test_characters_that_hide_or_have_no_glyph_are_spelled_out(tmp_path):
    text = " ".join(pages_of(pdf_bytes(report_of(tmp_path, approvals(["ana\u202excod", "bell\x07", "own\U0010fffd"])))))
    assert all(name in text for name in ("ana[U+202E]xcod", "bell[U+0007]", "own[U+10FFFD]"))


def test_very_long_names_stay_within_the_page_and_apart(tmp_path):
    names = ["W" * 99, f"{'a' * 3000}1{'a' * 50}", f"{'a' * 3000}2{'a' * 50}", "Maria de los Dolores " * 30 + "X"]
    data = pdf_bytes(report_of(tmp_path, approvals(names, ["M" * 99, "g" * 50_000], each=40, hasty=names[:2])))
    assert len(set(re.findall(r"a\[([0-9a-f]{6})\]", "".join(pages_of(data)).replace(" ", "")))) == 2
    assert_nothing_is_clipped_or_blank(data)


def test_500_approvers_are_all_listed_and_what_is_cut_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(pdf, "_MOST_ROWS", 500)
    names = [f"p{number:03d}" for number in range(500)]
    data = pdf_bytes(report_of(tmp_path, approvals(names, [f"gate{number}" for number in range(501)], each=2)))
    text = pdftotext(data)
    assert set(re.findall(r"p\d{3}", text)) == set(names)
    assert "first 500 of 501 rows" in text
    assert_nothing_is_clipped_or_blank(data)


def test_names_in_any_script_print_with_real_glyphs(tmp_path, monkeypatch):
    fonts_for("".join(SCRIPTS) + "退款")
    # The archival standard refuses a document in which any character has no glyph.
    compile_pdf = typst.compile
    monkeypatch.setattr(typst, "compile", lambda *given, **named: compile_pdf(*given, **named, pdf_standards="a-2b"))
    text = " ".join(pages_of(pdf_bytes(report_of(tmp_path, approvals(SCRIPTS, ["退款"], each=40, hasty=SCRIPTS[:5])))))
    assert all(name in text for name in ("王小明", "김민준", "Γιώργος", "Наталья", "Nguyễn", "退款"))
    assert "[U+" not in text


@pytest.fixture
def thai_font(monkeypatch):
    """The file of an installed font, on a machine that then seems to have none."""
    file, real = fonts_for("ส")[-1], typst.Fonts
    monkeypatch.setattr(typst, "Fonts", lambda include_system_fonts, *given, **named: real(False, *given, **named))
    return file


def test_a_missing_font_is_named(tmp_path, thai_font):
    with pytest.raises(SettingsError, match=r"Noto Sans Thai \(for .*Noto Sans CJK \(for .*font_folder"):
        pdf_bytes(report_of(tmp_path, approvals(["王小明", "สมชาย"])))


def test_a_font_can_come_from_a_folder(tmp_path, thai_font):
    report = report_of(tmp_path, approvals(["สมชาย"]), settings='[report]\nfont_folder = "fonts"')
    with pytest.raises(SettingsError, match="is not a folder"):
        pdf_bytes(report)
    (tmp_path / "fonts").mkdir()
    copy(thai_font, tmp_path / "fonts")
    assert "สมชาย" in " ".join(pages_of(pdf_bytes(report)))


def test_a_damaged_font_in_the_folder_is_named(tmp_path):
    (tmp_path / "House.ttf").write_bytes(b"not a font")
    with pytest.raises(SettingsError, match=r"House\.ttf cannot be read"):
        fonts.typefaces_for("ส", str(tmp_path))


def test_a_warning_from_the_typesetter_stops_the_pdf(tmp_path, monkeypatch):
    (tmp_path / "report.typ").write_text('#text(font: "No Such Face")[Approvals]')
    monkeypatch.setattr(pdf, "_TEMPLATE", tmp_path / "report.typ")
    with pytest.raises(OversightError, match="unknown font family"):
        pdf_bytes(report_of(tmp_path, approvals()))
