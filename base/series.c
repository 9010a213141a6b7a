#include "base/series.h"

#include <math.h>

#include "base/array.h"
#include "base/cxx.h"
#include "base/vector.h"

void samples_reserve(struct arena *arena, struct samples *samples, size_t more)
{
    if (samples->count + more <= samples->capacity)
        return;
    if (!samples->capacity) /* a view, whose owner keeps its arrays */
        *samples = samples->count ? samples_copy(arena, *samples) : (struct samples){0};
    size_t wanted = MAX(samples->count + more, samples->count * 2);
    samples->times_ms =
        arena_resize(arena, samples->times_ms, samples->count, wanted, sizeof(int64_t));
    samples->values = arena_resize(arena, samples->values, samples->count, wanted, sizeof(double));
    samples->capacity = wanted;
}

void samples_push(struct arena *arena, struct samples *samples, int64_t time_ms, double value)
{
    samples_reserve(arena, samples, 1);
    samples->times_ms[samples->count] = time_ms;
    samples->values[samples->count++] = value;
}

VECTORIZED size_t values_first_absent(const double *values, size_t count)
{
    enum { CHUNK = 32 };
    size_t first = 0;
    for (; first + CHUNK <= count; first += CHUNK) {
        size_t absent = 0;
        for (size_t i = first; i < first + CHUNK; i++)
            absent += value_is_absent(values[i]);
        if (absent)
            break;
    }
    while (first < count && !value_is_absent(values[first]))
        first++;
    return first;
}

void samples_append(struct arena *arena, struct samples *samples, struct samples more)
{
    if (!more.count)
        return;
    samples_reserve(arena, samples, more.count);
    memcpy(samples->times_ms + samples->count, more.times_ms, more.count * sizeof(int64_t));
    memcpy(samples->values + samples->count, more.values, more.count * sizeof(double));
    samples->count += more.count;
}

struct samples samples_copy(struct arena *arena, struct samples samples)
{
    return (struct samples){arena_copy(arena, samples.times_ms, samples.count, sizeof(int64_t)),
                            arena_copy(arena, samples.values, samples.count, sizeof(double)),
                            samples.count, samples.count};
}

size_t samples_seek(struct samples samples, int64_t time_ms)
{
    /* Mostly all of a series is wanted. */
    if (!samples.count || time_ms <= samples.times_ms[0])
        return 0;
    size_t low = time_ms > samples.times_ms[samples.count - 1] ? samples.count : 0;
    size_t high = samples.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (samples.times_ms[middle] < time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct samples samples_within(struct samples samples, struct span span)
{
    size_t from = samples_seek(samples, span.from_ms);
    size_t to = samples_seek(samples, span.to_ms + 1);
    if (from >= to)
        return (struct samples){0};
    return (struct samples){samples.times_ms + from, samples.values + from, to - from};
}

int64_t samples_usual_spacing_ms(struct samples samples)
{
    if (samples.count < 2)
        return 0;
    /* The median of a few, which failed scrapes do not move. */
    int64_t deltas[9];
    for (size_t i = 0; i < COUNT_OF(deltas); i++) {
        size_t at = (samples.count - 2) * i / (COUNT_OF(deltas) - 1);
        int64_t delta = samples.times_ms[at + 1] - samples.times_ms[at];
        size_t k = i;
        for (; k > 0 && deltas[k - 1] > delta; k--)
            deltas[k] = deltas[k - 1];
        deltas[k] = delta;
    }
    return deltas[COUNT_OF(deltas) / 2];
}

void samples_clip(struct samples *samples, struct spans spans)
{
    struct samples rest = *samples;
    samples->count = 0;
    for (size_t i = 0; i < spans.count; i++) {
        struct samples kept = samples_within(rest, spans.items[i]);
        if (!kept.count)
            continue;
        rest = samples_within(rest, (struct span){spans.items[i].to_ms + 1, INT64_MAX - 1});
        if (kept.values != samples->values + samples->count) {
            memmove(samples->times_ms + samples->count, kept.times_ms,
                    kept.count * sizeof(int64_t));
            memmove(samples->values + samples->count, kept.values, kept.count * sizeof(double));
        }
        samples->count += kept.count;
    }
}

/* The end of the rising stretch that starts at `from`. */
static size_t rising_end(const struct samples *samples, size_t from)
{
    size_t end = MIN(from + 1, samples->count);
    while (end < samples->count && samples->times_ms[end - 1] < samples->times_ms[end])
        end++;
    return end;
}

static double outranking(double a, double b)
{
    if (value_is_absent(a) || value_is_absent(b))
        return value_is_absent(a) ? b : a;
    return isnan(a) || b > a ? b : a;
}

/* Appends the merger of the stretches [left, middle) and [middle, end). */
static void merge_stretches(const struct samples *in, size_t left, size_t middle, size_t end,
                            struct samples *out)
{
    for (size_t right = middle; left < middle || right < end; out->count++) {
        int order = left == middle ? 1 : -1;
        if (left < middle && right < end)
            order = COMPARE(in->times_ms[left], in->times_ms[right]);
        size_t taken = order <= 0 ? left : right;
        out->times_ms[out->count] = in->times_ms[taken];
        out->values[out->count] =
            order ? in->values[taken] : outranking(in->values[left], in->values[right]);
        left += order <= 0;
        right += order >= 0;
    }
}

void samples_normalize(struct arena *arena, struct samples *samples)
{
    if (rising_end(samples, 0) == samples->count)
        return;
    struct arena *scratch = arena_new(arena);
    struct samples merged = {0};
    samples_reserve(scratch, &merged, samples->count);
    do {
        merged.count = 0;
        for (size_t from = 0; from < samples->count;) {
            size_t middle = rising_end(samples, from);
            size_t end = rising_end(samples, middle);
            merge_stretches(samples, from, middle, end, &merged);
            from = end;
        }
        memcpy(samples->times_ms, merged.times_ms, merged.count * sizeof(int64_t));
        memcpy(samples->values, merged.values, merged.count * sizeof(double));
        samples->count = merged.count;
    } while (rising_end(samples, 0) < samples->count);
    arena_free(scratch);
}

size_t grid_count_before(struct grid grid, int64_t time_ms)
{
    if (time_ms <= grid.start_ms)
        return 0;
    size_t count = (size_t)((time_ms - grid.start_ms - 1) / grid.step_ms) + 1;
    return MIN(count, grid.count);
}

double *values_new(struct arena *arena, size_t count)
{
    double *values = arena_alloc_raw(arena, count, sizeof(double));
    for (size_t i = 0; i < count; i++)
        values[i] = value_absent();
    return values;
}

bool values_all_absent(const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!value_is_absent(values[i]))
            return false;
    return true;
}

static int compare_rows(const void *a, const void *b)
{
    return labels_compare(((const struct row *)a)->labels, ((const struct row *)b)->labels);
}

void matrix_sort(struct matrix *matrix)
{
    ARRAY_SORT(matrix, compare_rows);
}

static int compare_series(const void *a, const void *b)
{
    return labels_compare(((const struct series *)a)->labels, ((const struct series *)b)->labels);
}

void series_sort(struct series_list *list)
{
    ARRAY_SORT(list, compare_series);
}

void values_sort(double *values, size_t count)
{
    cxx_doubles_sort(values, count);
}

int64_t times_median(int64_t *times_ms, size_t count)
{
    cxx_times_select(times_ms, count, (count - 1) / 2);
    return times_ms[(count - 1) / 2];
}
