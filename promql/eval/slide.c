/* Slides a window along one series, and applies a rollup at each step. */
#include <math.h>

#include "base/array.h"
#include "base/guard.h"
#include "base/vector.h"
#include "promql/eval/window.h"

enum { INTERVALS_SAMPLED = 20, SAMPLES_PER_POLL = 1 << 14 };

/* One series, made ready, and how far the window has come along it. */
struct track {
    const struct slide *slide;
    const struct series *series;
    struct samples samples;
    size_t *runs;         /* as in a frame */
    int64_t width_ms;     /* of this series' window */
    int64_t tolerance_ms; /* how far before the window the previous sample may lie */
    double (*rollup)(struct frame *frame);
    size_t from, to;     /* the samples in the window */
    size_t runs_started; /* by the window's end */
};

void samples_drop_stale(struct samples *samples)
{
    size_t kept = values_first_absent(samples->values, samples->count);
    for (size_t i = kept; i < samples->count; i++) {
        if (value_is_absent(samples->values[i]))
            continue;
        samples->times_ms[kept] = samples->times_ms[i];
        samples->values[kept++] = samples->values[i];
    }
    samples->count = kept;
}

static size_t count_runs_started(struct spans runs, size_t known, int64_t time_ms)
{
    while (known < runs.count && runs.items[known].from_ms <= time_ms)
        known++;
    return known;
}

static size_t *number_runs(struct arena *arena, struct samples samples, struct spans runs)
{
    if (runs.count < 2)
        return NULL;
    size_t *numbers = arena_alloc_raw(arena, samples.count, sizeof *numbers);
    size_t started = 0;
    for (size_t i = 0; i < samples.count; i++)
        numbers[i] = started = count_runs_started(runs, started, samples.times_ms[i]);
    return numbers;
}

static bool same_run(const struct track *track, size_t a, size_t b)
{
    return !track->runs || track->runs[a] == track->runs[b];
}

/* VictoriaMetrics's estimate: the 60th percentile of the first intervals that it read. */
static int64_t sampling_interval_ms(struct samples samples, int64_t step_ms)
{
    double intervals[INTERVALS_SAMPLED];
    size_t count = 0;
    for (; count < INTERVALS_SAMPLED && count + 1 < samples.count; count++)
        intervals[count] = (double)(samples.times_ms[count + 1] - samples.times_ms[count]);
    int64_t interval_ms = count ? (int64_t)statistic_quantile(intervals, count, 0.6) : 0;
    return interval_ms > 0 ? interval_ms : step_ms;
}

/* The longest silence that is taken for jitter. Short intervals are given more room. */
static int64_t tolerance_of(int64_t interval_ms)
{
    static const struct {
        int64_t up_to_ms, eighths;
    } margins[] = {{2000, 32}, {4000, 16}, {8000, 8}, {16000, 4}, {32000, 2}, {INT64_MAX, 1}};
    size_t row = 0;
    while (interval_ms > margins[row].up_to_ms)
        row++;
    return interval_ms + interval_ms * margins[row].eighths / 8;
}

/* Makes each run's values rise only. */
static void undo_resets(struct track *track)
{
    double *values = track->samples.values;
    double lost = 0;
    double before = 0;
    for (size_t i = 0; i < track->samples.count; i++) {
        double value = values[i];
        if (i == 0 || !same_run(track, i - 1, i))
            lost = 0;
        else
            lost += lost_in_fall(before, value);
        before = value;
        values[i] = value + lost;
    }
}

static struct track track_of(const struct slide *slide, struct arena *arena, struct series *series)
{
    const struct function *function = slide->function;
    bool ends_at_marker = slide->plain && (!slide->metricsql || series->held);
    if (!(function->flags & SEES_STALE_MARKERS) && !ends_at_marker)
        samples_drop_stale(&series->samples);
    struct track track = {.slide = slide,
                          .series = series,
                          .samples = series->samples,
                          .runs = number_runs(arena, series->samples, series->runs),
                          .width_ms = slide->width_ms,
                          .rollup = function->rollup};
    if (!slide->metricsql) {
        if (function->prometheus_rollup)
            track.rollup = function->prometheus_rollup;
        return track;
    }
    track.tolerance_ms = tolerance_of(sampling_interval_ms(track.samples, slide->ends.step_ms));
    if (function->flags & WIDENS)
        track.width_ms = MAX(track.width_ms, track.tolerance_ms);
    if (function->flags & COUNTER)
        undo_resets(&track);
    return track;
}

/* Whether a window holds a sample at its very start. */
static bool is_closed(const struct track *track)
{
    return !track->width_ms ||
           (track->slide->node->dialect == DIALECT_PROMETHEUS_2 && !track->slide->metricsql);
}

/* Moves the window so that it ends at `end_ms`, which never goes back. */
static void advance(struct track *track, struct frame *frame, int64_t end_ms)
{
    struct spans runs = track->series->runs;
    frame->start_ms = end_ms - track->width_ms;
    frame->end_ms = end_ms;
    if (runs.count) {
        track->runs_started = count_runs_started(runs, track->runs_started, end_ms);
        frame->run = track->runs_started ? runs.items[track->runs_started - 1] : SPAN_NEVER;
    }
    int64_t first_ms = frame->start_ms + !is_closed(track);
    const int64_t *times_ms = track->samples.times_ms;
    while (track->to < track->samples.count && times_ms[track->to] <= end_ms)
        track->to++;
    while (track->from < track->to && times_ms[track->from] < first_ms)
        track->from++;
}

/* Whether a plain selector has a value, which is then that of the window's last sample. */
static bool is_visible(const struct track *track, const struct frame *frame)
{
    if (!track->to || !span_contains(frame->run, frame->end_ms))
        return false;
    return (track->series->held || track->from < track->to) &&
           track->samples.times_ms[track->to - 1] >= frame->run.from_ms &&
           !value_is_absent(track->samples.values[track->to - 1]);
}

static bool has_previous(const struct track *track, const struct frame *frame)
{
    size_t from = track->from;
    if (!track->slide->metricsql || !(track->slide->function->flags & READS_PREVIOUS) || from == 0)
        return false;
    int64_t time_ms = track->samples.times_ms[from - 1];
    if (time_ms <= frame->start_ms - track->tolerance_ms)
        return false;
    if (from < track->to)
        return same_run(track, from - 1, from);
    /* An empty window is a pause only if the series goes on afterwards, in the same run. */
    return from < track->samples.count && time_ms >= frame->run.from_ms &&
           frame->end_ms <= frame->run.to_ms;
}

/* Points the frame at the window's samples. False if there are none. */
static bool fill(const struct track *track, struct frame *frame)
{
    size_t from = track->from;
    size_t to = track->to;
    if (track->slide->plain) {
        from = is_visible(track, frame) ? to - 1 : to;
    } else {
        frame->has_previous = has_previous(track, frame);
        from -= frame->has_previous;
    }
    if (from == to)
        return false;
    frame->times_ms = track->samples.times_ms + from;
    frame->values = track->samples.values + from;
    frame->count = to - from;
    frame->runs = same_run(track, from, to - 1) ? NULL : track->runs + from;
    frame->has_earlier = from > 0 && same_run(track, from - 1, from);
    frame->has_later = to < track->samples.count && same_run(track, to - 1, to);
    return true;
}

static double roll(const struct track *track, struct frame *frame)
{
    if (track->rollup)
        return track->rollup(frame);
    const struct function *function = track->slide->function;
    double *values = track->samples.values + (track->to - frame->count);
    if (function->flags & REORDERS)
        values = memcpy(frame->scratch, values, frame->count * sizeof *values);
    return function->statistic(values, frame->count, frame->parameters[0]);
}

static bool ever_falls(struct samples samples)
{
    for (size_t i = 1; i < samples.count; i++)
        if (samples.values[i] < samples.values[i - 1])
            return true;
    return false;
}

/* A frame with what stays the same along the series. */
static struct frame frame_for(const struct track *track, struct arena *arena)
{
    unsigned flags = track->slide->function->flags;
    struct samples samples = track->samples;
    struct frame frame = {.run = SPAN_ALWAYS,
                          .prometheus_2 = track->slide->node->dialect == DIALECT_PROMETHEUS_2,
                          .may_fall = flags & COUNTER && ever_falls(samples),
                          .parameters = {NAN, NAN}};
    if (flags & REORDERS)
        frame.scratch = arena_alloc_raw(arena, samples.count, sizeof(double));
    if (flags & SLIDES)
        frame.sliding = (struct sliding){samples.values,
                                         arena_alloc_raw(arena, samples.count, sizeof(struct sum))};
    return frame;
}

/* How many samples are followed by another exactly a step later, in whole chunks. */
VECTORIZED static size_t count_a_step_apart(const int64_t *times_ms, size_t count, int64_t step_ms)
{
    enum { CHUNK = 16 };
    size_t apart = 0;
    for (; apart + CHUNK < count; apart += CHUNK) {
        int64_t strays = 0;
        for (size_t i = apart; i < apart + CHUNK; i++)
            strays |= times_ms[i + 1] - times_ms[i] - step_ms;
        if (strays)
            break;
    }
    return apart;
}

/* VictoriaMetrics takes a NaN for no value. */
static inline double result_of(double value, bool victoria)
{
    return victoria && isnan(value) ? value_absent() : value;
}

/* Returns how many are not absent. */
VECTORIZED static size_t copy_values(double *restrict out, const double *restrict values,
                                     size_t count, bool victoria)
{
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        present += !value_is_absent(values[i]);
        out[i] = result_of(values[i], victoria);
    }
    return present;
}

/* Most windows are a plain selector's, which needs no frame of samples. Returns how many steps
 * have a value. */
static size_t slide_plainly(const struct track *track, double *out)
{
    struct grid ends = track->slide->ends;
    struct samples s = track->samples;
    struct spans runs = track->series->runs;
    int64_t age_max_ms =
        track->series->held ? 2 * TIME_MAX_MS : track->width_ms - !is_closed(track);
    bool victoria = node_is_victoria(track->slide->node);
    size_t filled = 0;
    struct span run = runs.count ? SPAN_NEVER : SPAN_ALWAYS;
    for (size_t step = 0, to = 0, started = 0; step < ends.count; step++) {
        int64_t end_ms = grid_time(ends, step);
        while (started < runs.count && runs.items[started].from_ms <= end_ms)
            run = runs.items[started++];
        while (to < s.count && s.times_ms[to] <= end_ms)
            to++;
        out[step] = value_absent();
        if (!to || end_ms > run.to_ms || s.times_ms[to - 1] < MAX(run.from_ms, end_ms - age_max_ms))
            continue;
        double value = s.values[to - 1];
        filled += !value_is_absent(value);
        out[step] = result_of(value, victoria);
        /* Samples that are a step apart each fill the next step, at the same age. */
        if (to == s.count || s.times_ms[to] - s.times_ms[to - 1] != ends.step_ms)
            continue;
        size_t steps_left = (size_t)((MIN(run.to_ms, grid_end(ends)) - end_ms) / ends.step_ms);
        size_t more =
            count_a_step_apart(s.times_ms + to, MIN(s.count - to, steps_left), ends.step_ms);
        filled += copy_values(out + step + 1, s.values + to, more, victoria);
        step += more;
        to += more;
    }
    return filled;
}

bool slide_series(const struct slide *slide, struct arena *scratch, struct series *series,
                  double *out)
{
    const struct node *node = slide->node;
    struct track track = track_of(slide, scratch, series);
    struct frame frame = frame_for(&track, scratch);
    size_t samples_in_windows = 0;
    guard_poll();
    if (slide->plain && slide->function == default_rollup() &&
        slide->ends.count == node->grid.count) {
        node->evaluator->stats->samples_in_windows += (int64_t)slide_plainly(&track, out);
        return true;
    }
    for (size_t step = 0, work = 0; step < node->grid.count; step++) {
        work += 1 + track.to - track.from;
        if (work >= SAMPLES_PER_POLL) {
            guard_poll();
            work = 0;
        }
        if (step < slide->ends.count) {
            advance(&track, &frame, grid_time(slide->ends, step));
        } else if (!node->scalar_count || node_is_victoria(node)) {
            out[step] = out[0];
            continue;
        }
        frame.step_time_ms = grid_time(node->grid, step);
        for (size_t i = 0; i < node->scalar_count; i++)
            frame.parameters[i] = node->scalars[i][step];
        bool filled = fill(&track, &frame);
        samples_in_windows += filled ? frame.count : 0;
        double value = filled ? roll(&track, &frame) : value_absent();
        out[step] = result_of(value, node_is_victoria(node));
    }
    node->evaluator->stats->samples_in_windows += (int64_t)samples_in_windows;
    return !frame.problem ||
           error_set(node->error, ERROR_EXECUTION, "%s: %s", slide->function->name, frame.problem);
}
