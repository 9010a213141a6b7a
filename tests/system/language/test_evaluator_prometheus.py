"""The evaluator in Prometheus's dialect: a real server, and version 3's changes."""

import math

import pytest

from support import STALE, ApiError, Prometheus, Series, labels, only
from support.evaluator import PROMETHEUS, PROMETHEUS_2, Evaluator, disagreements
from support.expressions import START, Expressions, awkward_series

# Some of these are the same at every step, and the others only look so.
PINNED = [text.replace("AT", at) for at in ("@ end()", f"@ {START + 700} offset 1m") for text in [
    "gauge and topk(2, gauge AT)", "sum by (node) (gauge AT) / on (node) max by (node) (level AT)",
    'label_replace(gauge AT, "x", "$1", "node", "n(.*)")', "gauge AT - time()", "gauge AT > gauge",
    "gauge AT or vector(time())", "count_over_time(sum(gauge AT)[95s:30s])", "sum(nothing AT)"]]


def test_random_expressions_agree_with_prometheus_2():
    series = awkward_series(seed=3)
    expressions = Expressions(seed=4, metricsql=False)
    queries = [expressions.query(1 + i % 3) for i in range(150)] + [
        "gauge * on (node) group_left (owner) info", 'gauge{card="0"} * on (node) info',
        "info > on (node) group_right (owner) level", "gauge * on (node) info", "gauge or level",
        "topk(2, gauge)", "bottomk by (card) (1, gauge)", "quantile(0.3, gauge)",
        "deriv(gauge[1m])", 'count_values("value", level)', 'scalar(gauge{node="n2"})',
        "timestamp(gauge)", 'absent(level{card="1"} > 1)',
        "histogram_quantile(0.7, rate(wait_bucket[1m]))", "holt_winters(gauge[2m], 0.3, 0.6)",
        "predict_linear(gauge[2m] offset 1m, 60)", *PINNED]
    with Prometheus() as prometheus, Evaluator(PROMETHEUS_2) as evaluator:
        if not prometheus.get("/api/v1/status/buildinfo")["version"].startswith("2."):
            pytest.skip("this needs Prometheus 2")
        prometheus.load(series)
        evaluator.load(series)
        found = [text for query in queries
                 for text in disagreements(evaluator, query, prometheus, query, START)]
    assert not found, "\n".join(found)


@pytest.fixture(scope="module")
def evaluator():
    times = list(range(0, 601, 10))
    with Evaluator(PROMETHEUS) as evaluator:
        evaluator.load([
            Series(labels("ramp"), times, times),
            Series(labels("late"), [100, 110, 120], [3, 4, 5]),
            Series(labels("spiky"), [10, 20, 30, 40, 50, 60], [4, 6, 2, 1, 999, STALE]),
            *(Series(labels("load", node=f"n{n}"), times, [n] * len(times)) for n in range(1, 41)),
        ])
        yield evaluator


@pytest.mark.parametrize("query, time, expected", [
    ("count_over_time(ramp[1m])", 300, 6),
    ("count_over_time(ramp[1m:10s])", 300, 6),
    ("count_over_time(ramp[5m:])", 300, 5),
    ("rate(ramp[1m])", 300, 1),
    ("ramp", 899.999, 600),
    # 2 in 20 s, carried back half an interval: zero is 30 s away, too far to go to.
    ("increase(late[2m])", 120, 2.5),
    ("mad_over_time(spiky[1m])", 55, 2),
    ("first_over_time(spiky[1m])", 55, 4),
    ("ts_of_min_over_time(spiky[1m])", 55, 40),
    ("double_exponential_smoothing(ramp[1m], 0.3, 0.6)", 300, 300),
    ("count_over_time(ramp[2*5m-9m])", 300, 6),
    ("ramp offset (2^3^2 - 8/-2*2 - 500)", 300, 280),
    ("ramp offset (1m) * 2 > 1", 300, 180),
    ("ramp offset 1m * 2", 300, 480),
    ("with (w = 1m-30s) count_over_time(ramp[w*2])", 300, 6),
    ("max_over_time(vector(step())[5m:1m])", 300, 0),
    ("count(limitk(3, load))", 300, 3),
    ("count(limit_ratio(0.3, load) or limit_ratio(-0.7, load))", 300, 40),
    ("count(limit_ratio(0.3, load)) + count(limit_ratio(-0.7, load))", 300, 40),
    ("10 < bool scalar(count(limit_ratio(0.5, load)) < 30)", 300, 1),
    ('count(label_replace(ramp, "a.b", "c", "", ""))', 300, 1),
])
def test_meanings_and_functions_of_prometheus_3(evaluator, query, time, expected):
    assert only(evaluator.query(query, time)) == pytest.approx(expected)


@pytest.mark.parametrize("query, expected", [
    ("count(topk(time() / 100, load @ 50))", [1, 2, 3]),
    ("predict_linear(ramp[1m] @ 50, 10)", [110, 210, 310]),
])
def test_pinned_series_may_still_give_results_that_move(evaluator, query, expected):
    """Prometheus 2.42 gets both wrong."""
    points = only(evaluator.query_range(query, 100, 300, 100))
    assert [value for _, value in points] == pytest.approx(expected)


def test_lookback_is_open_on_the_left_and_ends_at_a_stale_marker(evaluator):
    assert evaluator.query("ramp", 900) == {}
    assert evaluator.query("spiky or timestamp(spiky)", 60) == {}


def test_a_huge_value_leaves_no_trace_once_it_is_out_of_the_window():
    values = [1, 1e300, 2, math.inf, 3, math.nan, 4, 5, 6, 7]
    with Evaluator(PROMETHEUS) as evaluator:
        evaluator.load([Series(labels("x"), range(10), values)])
        sums = only(evaluator.query_range("sum_over_time(x[3s])", 0, 9, 1))
        maxima = only(evaluator.query_range("max_over_time(x[2s])", 0, 9, 1))
    assert sums[-2:] == [(8, 15), (9, 18)]
    assert [value for _, value in maxima] == [1, 1e300, 1e300, math.inf, math.inf, 3, 4, 5, 6, 7]


def test_labels_sort_naturally(evaluator):
    answer = evaluator.query('sort_by_label_desc(load, "node")', 300)
    assert list(answer.values()) == list(range(40, 0, -1))


@pytest.mark.parametrize("query, expected", [
    ("rate(ramp)", 1),
    ("increase(ramp)", 60),
    ("increase(sum(ramp))", 60),
    ("count_over_time(ramp[2i])", 12),
    ("max_over_time(sum(ramp)[2m] offset 1m)", 240),
    ("sum(ramp) offset 15s", 280),
    ("sum(ramp) @ (100 + 1m)", 160),
    ("ramp[1m] * 2", 600),
    ("time() - 1m", 240),
    ("ramp if ramp > 1", 300),
    ("ramp ifnot ramp < 1", 300),
    ("(ramp > 999) default 7", 7),
    ("(ramp * NaN) default 7", 7),
    ("scalar(nothing) default 7", 7),
    ("count(sum by (node) (load) limit 3)", 3),
    ("sum((ramp, late))", 305),
    ("median(load)", 20.5),
    ("tlast_over_time(late[1h])", 120),
])
def test_metricsql_forms_are_accepted(evaluator, query, expected):
    assert only(evaluator.query_range(query, 300, 300, 60)) == [(300, expected)]


@pytest.mark.parametrize("query, name", [
    ("ceil(ramp)", None), ("max_over_time(ramp[1m])", None), ("ramp atan2 1", None),
    ("ramp > bool 1", None), ("ramp > 1", "ramp"), ("last_over_time(ramp[1m])", "ramp"),
    ("rate(ramp[1m]) keep_metric_names", "ramp"), ("(ramp * 2) keep_metric_names", "ramp"),
])
def test_the_metric_name_stays_only_where_the_meaning_does(evaluator, query, name):
    assert list(evaluator.query(query, 300)) == [labels(name)]


def test_results_have_promql_types(evaluator):
    assert evaluator.query("late[20s]", 120) == {labels("late"): [(110, 4), (120, 5)]}
    assert evaluator.query("(late * 2)[30s:15s]", 125) == {labels(): [(105, 6), (120, 10)]}
    assert only(evaluator.query('"text"', 0)) == "text"
    scalar = evaluator.query("scalar(nothing)", 0)
    assert scalar.type == "scalar" and math.isnan(only(scalar))


@pytest.mark.parametrize("query, error_type, words", [
    ("abs(1)", "bad_data", 'expected type instant vector in call to function "abs", got scalar'),
    ("topk(ramp, load)", "bad_data", 'expected type scalar in call to aggregation "topk"'),
    ("rate(1)", "bad_data", "expected type range vector"),
    ("vector(ramp)", "bad_data", "expected type scalar"),
    ("label_join(ramp, 1, 2)", "bad_data", "expected type string"),
    ("clamp(ramp)", "bad_data", 'expected 3 argument(s) in call to "clamp", got 1'),
    ("round(ramp, 1, 2)", "bad_data", "at most 2"),
    ('ramp + "a"', "bad_data", "got string"),
    ("1 > 2", "bad_data", "must use BOOL modifier"),
    ("ramp and 1", "bad_data", "set operator not allowed"),
    ("ramp + on (a) 1", "bad_data", "vector matching only allowed"),
    ("ramp + on (a) group_left (a) ramp", "bad_data", "ON and GROUP"),
    ("no_such(ramp)", "bad_data", 'unknown function "no_such"'),
    ("rollup_rate(ramp[1m])", "bad_data", 'function "rollup_rate"'),
    ("outliersk(1, load)", "bad_data", 'aggregation "outliersk"'),
    ("rate(ramp[1m] @ ramp)", "bad_data", "@ modifier"),
    ('label_set(ramp, "a")', "bad_data", "no partner"),
    ('label_replace(ramp, "a", "b", "c", "(")', "bad_data", "label_replace"),
    ("rate(ramp[step()])", "bad_data", "must be greater than 0; in this query step() is 0 s"),
    ("ramp offset (1m / range())", "bad_data", "division by zero"),
    ("ramp + on () load", "execution", "many-to-many"),
    ("load + on () ramp", "execution", "group_left"),
    ('abs({__name__=~"ramp|late"})', "execution", "same labelset"),
    ("topk(NaN, load)", "execution", "NaN"),
    ("holt_winters(ramp[1m], 2, 0.5)", "execution", "between 0 and 1"),
    ("max_over_time(ramp[30d:1s])", "execution", "the limit is 100000"),
])
def test_errors_name_their_cause(evaluator, query, error_type, words):
    with pytest.raises(ApiError) as caught:
        evaluator.query(query, 300)
    assert words in str(caught.value)
    assert caught.value.type == error_type
