/* Functions and aggregations as rows of tables, one table for each family. Private to
 * promql/. */
#pragma once

#include "promql/eval/functions/statistics.h"
#include "promql/eval/node.h"

enum function_flag {
    /* Prometheus has it, and so has a say in the types of its arguments. */
    IN_PROMQL = 1 << 0,
    RETURNS_SCALAR = 1 << 1,
    KEEPS_NAME = 1 << 2,
    KEEPS_NAME_IN_VICTORIA = 1 << 3,
    ORDERS_ROWS = 1 << 4,
    DESCENDING = 1 << 5,
    /* It may move the values about, and so needs a copy of them. */
    REORDERS = 1 << 6,
    /* Equal arguments give equal results at any step, as in PromQL's aggregations. */
    IGNORES_TIME = 1 << 7,

    /* The rest are for rollups. Without a window, this one looks back as a plain selector does. */
    LOOKS_BACK = 1 << 8,
    SEES_STALE_MARKERS = 1 << 9,
    /* MetricsQL widens its window to a little more than the sampling interval. */
    WIDENS = 1 << 10,
    /* MetricsQL gives it the sample just before the window too. */
    READS_PREVIOUS = 1 << 11,
    /* A fall is a reset. */
    COUNTER = 1 << 12,
    /* It carries a fold from each window to the next. */
    SLIDES = 1 << 13,
    /* Of equal values, one gives the same result as many. */
    IGNORES_REPEATS = 1 << 14,
};

struct frame;
struct accumulator;

struct function {
    const char *name;
    /* A letter for each argument: `v` instant vector, `r` range vector, `s` scalar, `t` string.
     * Those after a `?` may be left out, and a final `*` repeats the last any number of times. */
    const char *arguments;
    unsigned flags;
    /* Makes the node's rows. Its scalar and string arguments have been read. */
    bool (*apply)(struct node *node);

    /* What `apply` applies; each family uses its own. */
    statistic_fn statistic;
    double (*map)(double value);
    double (*point)(const struct node *node, size_t step, double value);
    void (*sweep)(const struct node *node, double *values);
    struct labels (*relabel)(const struct node *node, struct labels labels);
    double (*rollup)(struct frame *frame);
    double (*prometheus_rollup)(struct frame *frame); /* where Prometheus's meaning differs */
    const struct accumulator *accumulator;
};

/* Each table ends with a row that has no name. */
extern const struct function rollup_functions[];
extern const struct function change_functions[];
extern const struct function value_functions[];
extern const struct function vector_functions[];
extern const struct function label_functions[];
extern const struct function range_functions[];
extern const struct function histogram_functions[];
extern const struct function folding_aggregations[];
extern const struct function ranking_aggregations[];

/* All the tables, ending likewise. */
extern const struct function_family {
    enum expr_kind kind;
    const struct function *functions;
} function_families[];

/* The row for a call or an aggregation; NULL if there is none, or for any other node. */
const struct function *function_find(const struct expr *expr);
/* The letter of an argument, or 0 if the function takes none at that index. */
char function_argument(const struct function *function, size_t index);
size_t function_arguments_min(const struct function *function);
/* SIZE_MAX if there is no limit. */
size_t function_arguments_max(const struct function *function);

/* ranking.c: orders rows by a statistic of their values, in the direction of the node's function.
 * NaN comes last, and rows that score alike keep their order. */
void rows_rank(const struct node *node, struct matrix rows, statistic_fn score);
