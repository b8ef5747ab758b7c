import pytest

from oversight_health.dashboard.charts.tell_charts import distribution_chart
from tests.support.teams import assessment_of, month_of


@pytest.mark.parametrize(("days", "is_fitted"), [(20, True), (2, False)])
def test_the_fit_is_drawn_once_there_are_enough_reviews(days, is_fitted):
    assessment = assessment_of(month_of("2026-04", opened=True, days=days))
    bins = assessment.measures.gates.histogram.filter(period="2026-04", gate="refund")
    traces = {trace["name"]: trace for trace in distribution_chart(bins, assessment.periods[0].gates[0])["data"]}
    assert ("Curve" in traces) == is_fitted
    if is_fitted:
        assert traces["Curve"]["y"] == pytest.approx(traces["This period"]["y"], abs=0.1)
