from html import unescape
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from oversight_health.dashboard.charts.drawing import chart_text
from oversight_health.dashboard.components.markup import link, prose, tag

texts = st.lists(st.sampled_from([*"<>&\"'`/= ab;#", "<b>", "&lt;", "</p>", "<!--"]), min_size=1).map("".join)


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@given(texts)
def test_any_text_comes_out_of_a_tag_as_it_went_in(text):
    parsed = Parsed(tag("p", [link(text, text)], None, (part for part in [text])))
    assert parsed.tags == [("p", {}), ("a", {"href": text, "data-inside": ""})]
    assert parsed.text == text * 2


@given(texts)
def test_prose_adds_nothing_but_code(text):
    assert {name for name, _ in Parsed(tag("p", prose(text))).tags} <= {"p", "code"}


@given(texts)
def test_chart_text_holds_no_tag(text):
    assert "<" not in chart_text(text)
    assert unescape(chart_text(text)) == text
