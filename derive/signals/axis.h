/* The times at which a job's timelines have their points: one for each sampling interval, counted
 * from the start of each run. */
#pragma once

#include "derive/job/job.h"
#include "derive/signals/counter.h"

struct axis {
    int64_t *times_ms;
    size_t count;
    int64_t interval_ms;
    struct spans runs;
};

/* The job's points within `span`. The axis keeps no pointer into the job. */
struct axis axis_of_job(struct arena *arena, const struct job *job, struct span span);
struct axis axis_copy(struct arena *arena, struct axis axis);
/* Its points from that time on. */
struct axis axis_from(struct axis axis, int64_t from_ms);

/* Puts a gauge on the axis. A point gets the mean of the samples nearest to it, or else the sample
 * before it, unless the series has a gap there; then it is absent. */
void axis_resample(struct axis axis, struct samples samples, double *values);
/* The same, where a sample stands for so long, whatever their spacing. */
void axis_resample_holding(struct axis axis, struct samples samples, int64_t hold_ms,
                           double *values);
/* Puts a counter on the axis, per second. A point gets the rate of the increments that end nearest
 * to it, or else of the one that spans the interval before it. */
void axis_resample_increments(struct axis axis, struct increments increments, double *rates);
/* Adds the values that are present to `sums` and `counts`. */
void values_accumulate(const double *values, size_t count, double *sums, uint32_t *counts);

/* The usual time between a series' samples, which may differ from the job's interval. */
int64_t axis_spacing_ms(int64_t interval_ms, struct samples samples);
/* Nodes push at different times. While the job runs, this carries a series' latest value on from
 * its last sample, for as long as a job may be silent, so that sums over the nodes do not sag. */
void axis_hold_latest(struct axis axis, const struct job *job, int64_t last_sample_ms,
                      double *values);
/* The first point that it would fill; `axis.count` if there is none. */
size_t axis_held_from(struct axis axis, const struct job *job, int64_t last_sample_ms);
/* Whether the point lies at least one window after the start of its run. */
bool axis_has_full_window(struct axis axis, size_t index, int64_t window_ms);
