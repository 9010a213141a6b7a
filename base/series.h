/* The two shapes of data: series of samples at their own times, and rows of values on a grid. */
#pragma once

#include "base/error.h"
#include "base/labels.h"
#include "base/span.h"

/* One NaN, Prometheus's stale marker, means "no value": a stale marker among samples, a hole in a
 * row. Every other NaN is a value. Arithmetic does not keep it, so test first. */
#define ABSENT_BITS UINT64_C(0x7ff0000000000002)

static inline double value_absent(void)
{
    uint64_t bits = ABSENT_BITS;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline bool value_is_absent(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits == ABSENT_BITS;
}

/* The index of the first absent value, or `count`. */
size_t values_first_absent(const double *values, size_t count);

/* In order of time, no time twice. */
struct samples {
    int64_t *times_ms;
    double *values;
    size_t count, capacity;
};

/* Makes room for `more` after the present ones. */
void samples_reserve(struct arena *arena, struct samples *samples, size_t more);
void samples_push(struct arena *arena, struct samples *samples, int64_t time_ms, double value);
void samples_append(struct arena *arena, struct samples *samples, struct samples more);
struct samples samples_copy(struct arena *arena, struct samples samples);
/* The index of the first sample at or after `time_ms`. */
size_t samples_seek(struct samples samples, int64_t time_ms);
/* A view of the samples within `span`. */
struct samples samples_within(struct samples samples, struct span span);
/* The middle of three deltas from different parts of the series, which a gap does not move. */
int64_t samples_usual_spacing_ms(struct samples samples);
/* Keeps, in place, the samples within `spans`. */
void samples_clip(struct samples *samples, struct spans spans);
/* Restores the order after pieces were appended. Of samples at one time the greatest stays, as in
 * VictoriaMetrics, and any value outranks a stale marker. */
void samples_normalize(struct arena *arena, struct samples *samples);

/* NaN first. */
void values_sort(double *values, size_t count);

struct series {
    struct labels labels;
    struct samples samples;
    /* For a job's series, its runs; none for an ordinary one. A plain selector sees the series only
     * inside a run, and a counter's first sample in each run is its baseline. */
    struct spans runs;
    /* Inside a run, each sample holds until the next, however far that is. */
    bool held;
};

struct series_list {
    struct series *items;
    size_t count, capacity;
};

/* Orders them by their labels. */
void series_sort(struct series_list *list);

/* Takes one series. The series lives only during the call, and its samples may be overwritten. */
struct series_sink {
    bool (*take)(void *context, struct series *series, struct error *error);
    void *context;
    /* If not 0: of a held series whose value never changes, one sample in every stretch of this
     * length serves as well as all. */
    int64_t spacing_ms;
};

/* The times `start_ms + k * step_ms` for k below `count`. The step is positive even for one. */
struct grid {
    int64_t start_ms, step_ms;
    size_t count;
};

static inline int64_t grid_time(struct grid grid, size_t index)
{
    return grid.start_ms + (int64_t)index * grid.step_ms;
}

static inline int64_t grid_end(struct grid grid)
{
    return grid_time(grid, grid.count ? grid.count - 1 : 0);
}

/* Steps [from, to) of the grid. */
static inline struct grid grid_slice(struct grid grid, size_t from, size_t to)
{
    return (struct grid){grid_time(grid, from), grid.step_ms, to - from};
}

/* How many of the grid's times lie before `time_ms`. */
size_t grid_count_before(struct grid grid, int64_t time_ms);

struct row {
    struct labels labels;
    double *values; /* one for each time of the grid, or absent */
};

struct matrix {
    struct row *items;
    size_t count, capacity;
};

/* `count` absent values. */
double *values_new(struct arena *arena, size_t count);
bool values_all_absent(const double *values, size_t count);
/* Orders the rows by their labels. */
void matrix_sort(struct matrix *matrix);
/* The lower median of at least one time or duration. Reorders them. */
int64_t times_median(int64_t *times_ms, size_t count);
