/* One row of the catalogue at work on one job.
 *
 * A row's function asks for aggregates and emits results. An aggregate that is not there yet gives
 * NULL and marks the derivation as pending; the caller then makes all that were asked for, by all
 * rows and jobs, in one read, and runs the function again. So a function asks for everything that
 * it can before it gives up, and has no other effects. */
#pragma once

#include "base/array.h"
#include "derive/aggregates/aggregate.h"
#include "derive/aggregates/inventory.h"
#include "derive/catalogue/selection.h"
#include "derive/job/history.h"

struct derived {
    struct labels labels;
    const struct job *job; /* the whole job, whose life the series shares */
    double value;          /* of a whole-job series */
    struct axis axis;      /* of a timeline, with its `values` */
    const double *values;
};

struct derived_list {
    struct derived *items;
    size_t count, capacity;
};

/* Gives an aggregate, which lasts until the results are copied or freed, or notes that it is wanted
 * and gives NULL. */
struct aggregate_store {
    const void *(*get)(void *context, const struct aggregate_spec *spec);
    void *context;
};

struct finding_settings;

struct derivation {
    struct arena *arena;
    const struct schema *schema;
    const struct finding_settings *findings;
    struct aggregate_store store;
    const struct selection *selection;
    const struct job *whole;
    struct span span; /* of a timeline's points that are wanted; it may have more */
    bool job_named;   /* by its id */
    enum reach reach; /* of a stored metric that `metric=` names */
    struct history history;

    /* It is one of many jobs', and is rather left out with a warning than fail the others. Then
     * whoever makes the aggregates sets `failed`. */
    bool optional, failed;
    /* Its function stores pointers to aggregates or into `arena` outside its results, so neither
     * may be freed early. */
    bool keeps_aggregates;

    /* Set by derivation_run(). */
    const struct job *job; /* the part of `whole` that the selection leaves */
    struct labels labels;  /* of every result */
    bool pending;          /* if so, the rest is void */
    struct derived_list results;
    struct strs warnings;
};

void derivation_run(struct derivation *d);
/* After a run in another arena: copies what it has left into `d->arena`, so that the other arena
 * and the aggregates may be freed. */
void derivation_copy_results(struct derivation *d);

/* The rest is for rows' functions. */

/* Labels in any order; those with empty values are left out. */
#define LABELS(...)                                                                                \
    ((struct labels){(const struct label[]){__VA_ARGS__},                                          \
                     COUNT_OF(((struct label[]){__VA_ARGS__}))})
#define NO_LABELS ((struct labels){0})

/* NaN or an absent value, a timeline without points, and what the selector filters out are dropped.
 * The labels' strings and the values must last as long as the arena or the aggregates. */
void derivation_emit(struct derivation *d, struct labels labels, double value);
void derivation_emit_timeline(struct derivation *d, struct labels labels, struct axis axis,
                              const double *values);
/* Whether a result with this label could pass, so that what cannot is not even read. */
bool derivation_wants(const struct derivation *d, const char *label, const char *value);

/* Fills in the job, and a span of zeros with SPAN_ALWAYS. */
const void *derivation_aggregate(struct derivation *d, struct aggregate_spec spec);
/* The span to give an aggregate whose points become the row's: all for a whole-job row. */
struct span derivation_points(const struct derivation *d);
/* A spec for one of the selection's metrics, with its type, and narrowed by an identity label. */
struct aggregate_spec derivation_metric_spec(struct derivation *d,
                                             const struct aggregate_kind *kind, struct str metric);

/* A group of an aggregate of one metric, with `metric` and its identity as labels. */
struct metric_group {
    const void *group;
    struct str metric;
    bool counter;
    struct labels labels;
};

struct metric_groups {
    struct metric_group *items;
    size_t count, capacity;
};

/* The groups for the selection's metrics. `base` gives the kind, and any span or window. */
struct metric_groups derivation_metric_groups(struct derivation *d, struct aggregate_spec base);
/* The same for the job's own samples of the first metric in the role that has some, in its unit. */
struct metric_groups derivation_role_groups(struct derivation *d, struct aggregate_spec base,
                                            enum metric_role role);
/* A signal's first group, in the signal's own unit; NULL if it has none, and while pending. */
const void *derivation_signal(struct derivation *d, const struct aggregate_kind *kind,
                              enum signal signal);
/* The job's GPUs; NULL while pending. */
const struct inventory *derivation_inventory(struct derivation *d);

/* The results of another row on the same part of the job, with `given` as `=` matchers. */
struct derived_list derivation_of(struct derivation *d, const char *name, struct labels given);

void derivation_warn(struct derivation *d, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Whether the user asked for exactly this series of this job, and so should hear why it is empty.
 */
bool derivation_explains_absence(const struct derivation *d);
