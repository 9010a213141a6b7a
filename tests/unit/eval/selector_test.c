/* A plain selector on seeded series, beside a search of all samples at each step. */
#include <math.h>

#include "tests/unit/base/fixture.h"
#include "tests/unit/eval/store.h"

enum { SAMPLES = 300, INTERVAL_MS = 10000, LOOKBACK_MS = 25000 };

/* Long regular stretches, which now and then a late sample, a gap, a marker or a NaN breaks. */
static struct series random_series(uint64_t *seed)
{
    struct series series = {.held = random_below(seed, 2)};
    int64_t time_ms = random_below(seed, 3) * INTERVAL_MS / 2;
    for (int i = 0; i < SAMPLES; i++) {
        time_ms += random_below(seed, 60) ? INTERVAL_MS : 1 + random_below(seed, 6 * INTERVAL_MS);
        uint32_t kind = random_below(seed, 50);
        samples_push(arena, &series.samples, time_ms,
                     kind == 0 ? value_absent() : (kind == 1 ? (double)NAN : i));
    }
    struct span *runs = ARENA_ARRAY(arena, struct span, 3);
    series.runs = (struct spans){runs, random_below(seed, 4)};
    for (int64_t i = 0, end_ms = 0; i < 3; end_ms = runs[i++].to_ms) {
        runs[i].from_ms = end_ms + 1 + random_below(seed, 5 * INTERVAL_MS);
        runs[i].to_ms = runs[i].from_ms + random_below(seed, 150 * INTERVAL_MS);
    }
    return series;
}

static bool select_copy(void *context, const struct expr *selector, struct span span,
                        struct series_sink sink, struct error *error)
{
    (void)selector;
    (void)span;
    struct series copy = *(const struct series *)context;
    copy.samples = samples_copy(arena, copy.samples);
    return sink.take(sink.context, &copy, error);
}

static const double *values_of(const char *query, struct series *series,
                               const struct eval_options *options)
{
    struct eval_source source = {series, select_copy};
    struct eval_result result;
    struct error error;
    assert_true(evaluate_text(arena, str_of(query), options, &source, &result, &error));
    return result.matrix.count ? result.matrix.items[0].values
                               : values_new(arena, options->grid.count);
}

static double expected_at(const struct series *series, int64_t time_ms)
{
    struct span run = series->runs.count ? SPAN_NEVER : SPAN_ALWAYS;
    for (size_t i = 0; i < series->runs.count; i++)
        if (span_contains(series->runs.items[i], time_ms))
            run = series->runs.items[i];
    double value = value_absent();
    for (size_t i = 0; i < series->samples.count; i++) {
        int64_t age_ms = time_ms - series->samples.times_ms[i];
        if (span_contains(run, series->samples.times_ms[i]) && age_ms >= 0 &&
            (series->held || age_ms < LOOKBACK_MS))
            value = series->samples.values[i];
    }
    return value;
}

TEST(test_each_step_has_the_latest_sample_of_its_run)
{
    for (uint64_t round = 0; round < 400; round++) {
        uint64_t seed = round;
        struct series series = random_series(&seed);
        /* MetricsQL's lookback is its own, but a held series needs none. */
        bool victoria = series.held && random_below(&seed, 2);
        struct eval_options options = {
            .grid = {random_below(&seed, 20) * INTERVAL_MS / 2,
                     round % 4 ? INTERVAL_MS : 1 + random_below(&seed, 3 * INTERVAL_MS),
                     1 + random_below(&seed, SAMPLES + 50)},
            .dialect = victoria ? DIALECT_VICTORIA : DIALECT_PROMETHEUS,
            .lookback_ms = LOOKBACK_MS};
        const double *values = values_of("x", &series, &options);
        const double *counts = values_of("count(x)", &series, &options);
        for (size_t step = 0; step < options.grid.count; step++) {
            double expected = expected_at(&series, grid_time(options.grid, step));
            if (victoria && isnan(expected))
                expected = value_absent();
            assert_memory_equal(&values[step], &expected, sizeof expected);
            assert_int_equal(value_is_absent(counts[step]), value_is_absent(expected));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_step_has_the_latest_sample_of_its_run),
    };
    return RUN_TESTS(tests);
}
