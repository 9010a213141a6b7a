#include "derive/signals/axis.h"

#include "base/array.h"
#include "base/vector.h"

/* A point stands for the interval that follows it, so a run's last sliver gets none. */
static struct grid run_grid(struct span run, int64_t interval_ms, struct span span)
{
    int64_t length_ms = run.to_ms + 1 - run.from_ms;
    int64_t count = MAX((length_ms + interval_ms / 2) / interval_ms, 1);
    struct grid grid = {run.from_ms, interval_ms, (size_t)count};
    size_t from = grid_count_before(grid, span.from_ms);
    size_t to = grid_count_before(grid, span.to_ms + 1);
    return grid_slice(grid, from, MAX(from, to));
}

struct axis axis_of_job(struct arena *arena, const struct job *job, struct span span)
{
    struct axis axis = {.interval_ms = job->interval_ms,
                        .runs = spans_clip(arena, job->runs, SPAN_ALWAYS)};
    size_t total = 0;
    for (size_t i = 0; i < job->runs.count; i++)
        total += run_grid(job->runs.items[i], job->interval_ms, span).count;
    axis.times_ms = arena_alloc_raw(arena, total, sizeof(int64_t));
    for (size_t i = 0; i < job->runs.count; i++) {
        struct grid grid = run_grid(job->runs.items[i], job->interval_ms, span);
        for (size_t k = 0; k < grid.count; k++)
            axis.times_ms[axis.count++] = grid_time(grid, k);
    }
    return axis;
}

struct axis axis_copy(struct arena *arena, struct axis axis)
{
    axis.times_ms = arena_copy(arena, axis.times_ms, axis.count, sizeof *axis.times_ms);
    axis.runs = spans_clip(arena, axis.runs, SPAN_ALWAYS);
    return axis;
}

struct axis axis_from(struct axis axis, int64_t from_ms)
{
    size_t before = samples_seek((struct samples){axis.times_ms, .count = axis.count}, from_ms);
    axis.times_ms += before;
    axis.count -= before;
    return axis;
}

/* Most series have one sample for each point, and are put on the axis a stretch at a time. That is
 * tried once in so many points, so that a series that is not in step pays little for it. */
enum { STRETCH_MIN = 8, STRETCH_MAX = 512 };

/* Negative unless the time belongs to the point. */
static int64_t nearness(int64_t point_ms, int64_t time_ms, int64_t interval_ms)
{
    int64_t into_ms = time_ms - point_ms + interval_ms / 2;
    return into_ms | (interval_ms - 1 - into_ms);
}

/* How many points from `k` on have just one of the `count` times each. */
VECTORIZED static size_t count_in_step(const struct axis *axis, size_t k, const int64_t *times_ms,
                                       size_t count)
{
    enum { CHUNK = 32 };
    const int64_t *points_ms = axis->times_ms + k;
    int64_t interval_ms = axis->interval_ms;
    count = MIN(MIN(count, axis->count - k), STRETCH_MAX + 1);
    size_t near = 0;
    for (; near + CHUNK <= count; near += CHUNK) {
        int64_t strays = 0;
        for (size_t i = near; i < near + CHUNK; i++)
            strays |= nearness(points_ms[i], times_ms[i], interval_ms);
        if (strays < 0)
            break;
    }
    while (near < count && nearness(points_ms[near], times_ms[near], interval_ms) >= 0)
        near++;
    return near - (near > 0); /* the last may have a second */
}

void axis_resample(struct axis axis, struct samples samples, double *values)
{
    int64_t spacing_ms = MAX(axis.interval_ms, samples_usual_spacing_ms(samples));
    axis_resample_holding(
        axis, samples, MIN(spacing_ms, MAX(axis.interval_ms, JOB_REQUEUE_GAP_MS)) * 5 / 4, values);
}

void axis_resample_holding(struct axis axis, struct samples samples, int64_t hold_ms,
                           double *values)
{
    int64_t half_ms = axis.interval_ms / 2;
    size_t next = 0;
    for (size_t k = 0; k < axis.count; k++) {
        int64_t from_ms = axis.times_ms[k] - half_ms;
        while (next < samples.count && samples.times_ms[next] < from_ms)
            next++;
        size_t stretch =
            k % STRETCH_MIN == 1 && next < samples.count
                ? count_in_step(&axis, k, samples.times_ms + next, samples.count - next)
                : 0;
        if (stretch) {
            memcpy(values + k, samples.values + next, stretch * sizeof *values);
            next += stretch;
            k += stretch - 1;
            continue;
        }
        size_t first = next;
        double total = 0;
        while (next < samples.count && samples.times_ms[next] < from_ms + axis.interval_ms)
            total += samples.values[next++];
        if (next > first)
            values[k] = next - first == 1 ? total : total / (double)(next - first);
        else if (next > 0 && axis.times_ms[k] - samples.times_ms[next - 1] <= hold_ms)
            values[k] = samples.values[next - 1];
        else
            values[k] = value_absent();
    }
}

int64_t axis_spacing_ms(int64_t interval_ms, struct samples samples)
{
    /* Among so few samples, the middle delta may be a gap. */
    if (samples.count < 4)
        return interval_ms;
    return MIN(samples_usual_spacing_ms(samples), MAX(interval_ms, JOB_REQUEUE_GAP_MS));
}

size_t axis_held_from(struct axis axis, const struct job *job, int64_t last_sample_ms)
{
    if (!job->running || job->last_sample_ms - last_sample_ms > JOB_SILENCE_MS ||
        last_sample_ms < ARRAY_LAST(&job->runs)->from_ms)
        return axis.count;
    struct samples points = {.times_ms = axis.times_ms, .count = axis.count};
    return samples_seek(points, last_sample_ms);
}

void axis_hold_latest(struct axis axis, const struct job *job, int64_t last_sample_ms,
                      double *values)
{
    for (size_t k = axis_held_from(axis, job, last_sample_ms); k < axis.count; k++)
        if (k > 0 && value_is_absent(values[k]))
            values[k] = values[k - 1];
}

bool axis_has_full_window(struct axis axis, size_t index, int64_t window_ms)
{
    const struct span *run = spans_find(axis.runs, axis.times_ms[index]);
    return run && axis.times_ms[index] - run->from_ms >= window_ms;
}

VECTORIZED void values_accumulate(const double *restrict values, size_t count,
                                  double *restrict sums, uint32_t *restrict counts)
{
    for (size_t k = 0; k < count; k++) {
        /* By masks, since a branch would keep the loop from being vectorised. */
        uint64_t bits;
        memcpy(&bits, &values[k], sizeof bits);
        uint64_t present = bits != ABSENT_BITS;
        bits &= 0 - present;
        double value;
        memcpy(&value, &bits, sizeof value);
        sums[k] += value;
        counts[k] += (uint32_t)present;
    }
}

/* The rates of rises that are in step with the points. False if there is a break. */
VECTORIZED static bool divide_stretch(const int64_t *from_ms, const int64_t *to_ms,
                                      const double *amounts, size_t count, double *restrict rates)
{
    int64_t breaks = 0;
    for (size_t i = 0; i < count; i++) {
        breaks |= (from_ms[i + 1] ^ to_ms[i]) | (int64_t)((uint64_t)(to_ms[i] - from_ms[i]) >> 31);
        rates[i] = amounts[i] * 1000 / (int32_t)(to_ms[i] - from_ms[i]);
    }
    return !breaks;
}

void axis_resample_increments(struct axis axis, struct increments increments, double *rates)
{
    size_t next = 0;
    size_t broken_until = 0;
    for (size_t k = 0; k < axis.count; k++) {
        int64_t middle_ms = axis.times_ms[k] - axis.interval_ms / 2;
        while (next < increments.count && increments.to_ms[next] < middle_ms)
            next++;
        /* A rise that began after the middle is the next point's, unless the series is finer. */
        if (next == increments.count || increments.from_ms[next] > middle_ms) {
            rates[k] = value_absent();
            continue;
        }
        size_t stretch =
            k % STRETCH_MIN == 1 && k >= broken_until
                ? count_in_step(&axis, k, increments.to_ms + next, increments.count - next)
                : 0;
        if (stretch && divide_stretch(increments.from_ms + next, increments.to_ms + next,
                                      increments.amounts + next, stretch, rates + k)) {
            next += stretch;
            k += stretch - 1;
            continue;
        }
        broken_until = MAX(broken_until, k + stretch);
        double amount = increments.amounts[next];
        int64_t covered_ms = increments.to_ms[next] - increments.from_ms[next];
        while (next + 1 < increments.count &&
               increments.to_ms[next + 1] < middle_ms + axis.interval_ms) {
            next++;
            amount += increments.amounts[next];
            covered_ms += increments.to_ms[next] - increments.from_ms[next];
        }
        rates[k] = amount * 1000 / (double)covered_ms;
    }
}
