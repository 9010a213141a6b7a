#include "derive/catalogue/lifetime.h"

static struct spans whole_job_runs(struct arena *arena, const struct job *job, bool job_named)
{
    if (!job_named)
        return job_lifetime(arena, job);
    struct span onwards = {job_start_ms(job), TIME_MAX_MS};
    return (struct spans){arena_copy(arena, &onwards, 1, sizeof onwards), 1};
}

bool lifetime_overlaps(struct arena *arena, const struct series_row *row, const struct job *job,
                       struct lifetime_view view)
{
    if (row->span == SPAN_TIMELINE)
        return spans_overlap(job_lifetime(arena, job), view.span);
    /* The sample at the job's end lies just outside its run. */
    struct span span = {view.span.from_ms - 1, view.span.to_ms};
    return spans_overlap(whole_job_runs(arena, job, view.job_named), span);
}

/* The first and the last whole minute, and enough between them to keep the spacing. */
static void push_minutes(struct arena *arena, struct samples *samples, struct span span,
                         int64_t spacing_ms, double value)
{
    int64_t step_ms = MAX(timestamp_floor(spacing_ms, MINUTE_MS), MINUTE_MS);
    int64_t last_ms = timestamp_floor(span.to_ms, MINUTE_MS);
    for (int64_t time_ms = timestamp_ceil(span.from_ms, MINUTE_MS); time_ms < last_ms;
         time_ms += step_ms)
        samples_push(arena, samples, time_ms, value);
    if (span_contains(span, last_ms))
        samples_push(arena, samples, last_ms, value);
}

/* Drops what lies after the span, and before it all but one sample. */
static struct samples trim(struct samples samples, struct span span)
{
    size_t first = samples_seek(samples, span.from_ms);
    if (first > 0)
        span.from_ms = samples.times_ms[first - 1];
    return samples_within(samples, span);
}

static struct series whole_job_series(struct arena *arena, const struct derived *derived,
                                      struct lifetime_view view)
{
    const struct job *job = derived->job;
    struct series series = {derived->labels, .held = true,
                            .runs = whole_job_runs(arena, job, view.job_named)};
    /* Minutes go on to the present, and a little further for a client whose clock is ahead. */
    int64_t latest_ms = MAX(view.now_ms + HOUR_MS, job_end_ms(job));
    struct span minutes = {MIN(view.span.from_ms, latest_ms) - MINUTE_MS,
                           MIN(view.span.to_ms, latest_ms)};
    samples_reserve(arena, &series.samples, 4); /* the usual: each end, and a minute at each */
    for (size_t i = 0; i < job->runs.count; i++) {
        samples_push(arena, &series.samples, job->runs.items[i].from_ms, derived->value);
        if (i < series.runs.count)
            push_minutes(arena, &series.samples, span_intersect(series.runs.items[i], minutes),
                         view.spacing_ms, derived->value);
        if (!job->running || i + 1 < job->runs.count)
            samples_push(arena, &series.samples, job->runs.items[i].to_ms + 1, derived->value);
    }
    samples_normalize(arena, &series.samples);
    series.samples = trim(series.samples, view.span);
    return series;
}

static struct series timeline_series(struct arena *arena, const struct derived *derived,
                                     struct lifetime_view view)
{
    const struct job *job = derived->job;
    struct axis axis = derived->axis;
    struct series series = {derived->labels, .held = true,
                            .runs = spans_clip(arena, axis.runs, SPAN_ALWAYS)};
    struct span *last_run = ARRAY_LAST(&series.runs);
    bool live = job->running && last_run->to_ms >= job->last_sample_ms;
    if (live)
        last_run->to_ms = spans_extent(job_lifetime(arena, job)).to_ms;

    bool reaches_now =
        live && axis.times_ms[axis.count - 1] > job->last_sample_ms - axis.interval_ms;

    struct samples all = {axis.times_ms, (double *)derived->values, axis.count};
    struct samples points = trim(all, view.span);
    samples_reserve(arena, &series.samples, points.count);
    for (size_t k = 0; k < points.count; k++) {
        if (value_is_absent(points.values[k]))
            continue;
        /* The first point of a hole stays, as its stale marker. */
        size_t present = values_first_absent(points.values + k, points.count - k);
        samples_append(arena, &series.samples,
                       (struct samples){points.times_ms + k, points.values + k,
                                        MIN(present + 1, points.count - k)});
        k += present;
    }
    if (reaches_now && points.count && !value_is_absent(points.values[points.count - 1]) &&
        points.times_ms[points.count - 1] == all.times_ms[all.count - 1]) {
        struct span silence = {job_end_ms(job) + axis.interval_ms,
                               MIN(last_run->to_ms, MIN(view.span.to_ms, view.now_ms))};
        push_minutes(arena, &series.samples, silence, 0, points.values[points.count - 1]);
    }
    return series;
}

struct series lifetime_series(struct arena *arena, const struct derived *derived,
                              struct lifetime_view view)
{
    return derived->values ? timeline_series(arena, derived, view)
                           : whole_job_series(arena, derived, view);
}
