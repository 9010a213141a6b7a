/* The walk over the tree: each node is offered to the source, and else computed by its kind. */
#include "promql/eval/eval.h"

#include <math.h>

#include "base/array.h"
#include "base/guard.h"
#include "promql/eval/functions/functions.h"
#include "promql/eval/operators.h"
#include "promql/eval/rows.h"
#include "promql/eval/window.h"

static enum dialect dialect_of(const struct evaluator *evaluator, const struct expr *expr)
{
    const struct eval_source *source = evaluator->source;
    return source->dialect ? source->dialect(source->context, expr) : evaluator->options.dialect;
}

static struct node node_new(struct evaluator *evaluator, struct arena *arena,
                            const struct expr *expr, struct grid grid, struct error *error)
{
    guard_poll();
    return (struct node){.evaluator = evaluator,
                         .expr = expr,
                         .grid = grid,
                         .dialect = dialect_of(evaluator, expr),
                         .arena = arena,
                         .scratch = arena_new(arena),
                         .error = error,
                         .function = function_find(expr)};
}

/* Checks the node, and reads its function's scalars and strings. */
static bool prepare(struct node *node)
{
    if (!node_check(node))
        return false;
    for (size_t i = 0; node->function && i < node->expr->child_count; i++) {
        const struct expr *child = node->expr->children[i];
        char letter = function_argument(node->function, i);
        if (letter == 't')
            ARRAY_PUSH(node->scratch, &node->strings, str_copy(node->arena, child->text));
        if (letter != 's')
            continue;
        const double *values = node_read_scalar(node, child);
        if (!values)
            return false;
        node->scalars[node->scalar_count++] = values;
    }
    return true;
}

static bool apply(struct node *node)
{
    const struct expr *expr = node->expr;
    switch (expr->kind) {
    case EXPR_NUMBER:
        node_add_constant(node, expr->number);
        return true;
    case EXPR_DURATION:
        node_add_constant(node, (double)duration_ms(expr->duration, node->grid.step_ms) / 1000);
        return true;
    case EXPR_BINARY:
        return binary_apply(node);
    case EXPR_NEGATE:
        return negation_apply(node);
    case EXPR_CALL:
    case EXPR_AGGREGATE:
        return node->function->apply(node);
    default:
        return rollup_apply(node);
    }
}

/* Holds the result to its dialect's rule: no NaN in one, no label set twice in the other. */
static bool settle(struct node *node)
{
    if (node_is_victoria(node)) {
        rows_make_nan_absent(node->rows, node->grid.count);
        return true;
    }
    return node->expr->kind == EXPR_SELECTOR ||
           rows_merge_twins(node->scratch, &node->rows, node->grid.count, node->error);
}

/* Whether it is the same at every step, because each selector in it has an `@`. */
static bool is_step_invariant(const struct evaluator *evaluator, const struct expr *expr)
{
    int64_t time_ms = 0;
    if (expr->kind == EXPR_WINDOW)
        return expr->children[0]->kind == EXPR_SELECTOR && !expr->window.range.given &&
               !expr->window.subquery && eval_at_time(expr, evaluator->options.grid, &time_ms);
    for (size_t i = expr->child_count; i > 0; i--)
        if (!is_step_invariant(evaluator, expr->children[i - 1]))
            return false;
    if (expr->kind != EXPR_CALL && expr->kind != EXPR_AGGREGATE)
        return expr->kind != EXPR_SELECTOR;
    const struct function *function = function_find(expr);
    return function && function->flags & IN_PROMQL &&
           (expr->kind == EXPR_AGGREGATE || function->flags & IGNORES_TIME);
}

/* Computes the first step, and repeats it. */
static bool repeat_first_step(struct node *node)
{
    struct eval_stats *stats = node->evaluator->stats;
    int64_t counted = stats->samples_in_windows;
    struct matrix first;
    if (!eval_node(node->evaluator, node->scratch, node->expr, grid_slice(node->grid, 0, 1), &first,
                   node->error))
        return false;
    stats->samples_in_windows +=
        (stats->samples_in_windows - counted) * (int64_t)(node->grid.count - 1);
    for (size_t i = 0; i < first.count; i++) {
        double *values = node_add_row(node, first.items[i].labels);
        for (size_t step = 0; step < node->grid.count; step++)
            values[step] = first.items[i].values[0];
    }
    return true;
}

bool eval_node(struct evaluator *evaluator, struct arena *arena, const struct expr *expr,
               struct grid grid, struct matrix *out, struct error *error)
{
    struct node node = node_new(evaluator, arena, expr, grid, error);
    bool done = grid.count > 1 && expr->child_count && !node_is_victoria(&node) &&
                        is_step_invariant(evaluator, expr)
                    ? repeat_first_step(&node)
                    : prepare(&node) && (!grid.count || (apply(&node) && settle(&node)));
    arena_free(node.scratch);
    *out = node.rows;
    return done;
}

static enum delegation offer(struct evaluator *evaluator, struct arena *arena,
                             const struct expr *expr, struct grid grid, struct matrix *out,
                             struct error *error)
{
    const struct eval_source *source = evaluator->source;
    *out = (struct matrix){0};
    if (!source->delegate || expr->kind == EXPR_STRING)
        return DELEGATION_DECLINED;
    return source->delegate(source->context, evaluator, arena, expr, grid, out, error);
}

static bool evaluate(struct evaluator *evaluator, struct arena *arena, const struct expr *expr,
                     struct grid grid, struct matrix *out, struct error *error)
{
    enum delegation delegation = offer(evaluator, arena, expr, grid, out, error);
    if (delegation != DELEGATION_DECLINED)
        return delegation == DELEGATION_ANSWERED;
    return eval_node(evaluator, arena, expr, grid, out, error);
}

bool node_read(struct node *node, struct arena *arena, const struct expr *child, struct grid grid,
               struct matrix *rows)
{
    struct matrix read;
    if (!evaluate(node->evaluator, arena, child, grid, &read, node->error))
        return false;
    if (node->evaluator->options.prefetch)
        return true;
    if (node_is_victoria(node) && dialect_of(node->evaluator, child) != DIALECT_VICTORIA)
        rows_make_nan_absent(read, grid.count);
    if (!rows->count)
        *rows = read;
    else
        ARRAY_APPEND(arena, rows, read);
    return true;
}

/* The values of at most one row, with NaN where it has none. */
static double *scalar_values(struct arena *arena, struct matrix rows, size_t steps)
{
    double *values = rows.count ? rows.items[0].values : values_new(arena, steps);
    for (size_t step = 0; step < steps; step++)
        if (value_is_absent(values[step]))
            values[step] = NAN;
    return values;
}

const double *node_read_scalar(struct node *node, const struct expr *child)
{
    struct matrix rows = {0};
    if (!node_read(node, node->scratch, child, node->grid, &rows))
        return NULL;
    if (rows.count <= 1)
        return scalar_values(node->scratch, rows, node->grid.count);
    error_set(node->error, ERROR_EXECUTION, "expected a scalar or a single series, got %zu series",
              rows.count);
    return NULL;
}

bool node_read_input(struct node *node, struct arena *arena, struct matrix *rows)
{
    for (size_t i = 0; i < node->expr->child_count; i++)
        if (function_argument(node->function, i) == 'v' &&
            !node_read(node, arena, node->expr->children[i], node->grid, rows))
            return false;
    return true;
}

static bool is_rollup(const struct node *node)
{
    return node->expr->kind == EXPR_SELECTOR || node->expr->kind == EXPR_WINDOW ||
           (node->function && node->function->apply == rollup_apply);
}

static bool stream_child(struct node *node, struct arena *arena, const struct expr *expr,
                         struct row_sink sink)
{
    struct matrix rows;
    enum delegation delegation =
        offer(node->evaluator, arena, expr, node->grid, &rows, node->error);
    if (delegation == DELEGATION_FAILED)
        return false;
    if (delegation == DELEGATION_DECLINED) {
        struct node child = node_new(node->evaluator, arena, expr, node->grid, node->error);
        bool may_pass_nan = node_is_victoria(node) && !node_is_victoria(&child);
        if (is_rollup(&child) && !may_pass_nan)
            return prepare(&child) && rollup_stream(&child, sink);
        if (!eval_node(node->evaluator, arena, expr, node->grid, &rows, node->error))
            return false;
    }
    if (node_is_victoria(node))
        rows_make_nan_absent(rows, node->grid.count);
    for (size_t i = 0; i < rows.count; i++)
        sink.take(sink.context, rows.items[i]);
    return true;
}

bool node_stream_input(struct node *node, struct row_sink sink)
{
    struct arena *arena = arena_new(node->scratch);
    for (size_t i = 0; i < node->expr->child_count; i++) {
        if (function_argument(node->function, i) == 'v' &&
            !stream_child(node, arena, node->expr->children[i], sink))
            return false;
        arena_reset(arena);
    }
    return true;
}

double *node_add_row(struct node *node, struct labels labels)
{
    struct row row = {labels_copy(node->arena, labels), values_new(node->arena, node->grid.count)};
    ARRAY_PUSH(node->arena, &node->rows, row);
    return row.values;
}

void node_copy_row(struct node *node, struct row row)
{
    struct row copy = {labels_copy(node->arena, row.labels),
                       arena_copy(node->arena, row.values, node->grid.count, sizeof(double))};
    ARRAY_PUSH(node->arena, &node->rows, copy);
}

void node_add_constant(struct node *node, double value)
{
    double *values = node_add_row(node, (struct labels){0});
    for (size_t step = 0; step < node->grid.count; step++)
        values[step] = value;
}

bool node_keeps_name(const struct node *node)
{
    unsigned keeping = KEEPS_NAME | (node_is_victoria(node) ? KEEPS_NAME_IN_VICTORIA : 0);
    return node->expr->keep_metric_names || (node->function && node->function->flags & keeping);
}

struct labels node_drop_name(const struct node *node, struct arena *arena, struct labels labels)
{
    const struct str metadata[] = {STR("__type__"), STR("__unit__")};
    labels = labels_without_name(arena, labels);
    for (size_t i = 0; node->dialect == DIALECT_PROMETHEUS && i < COUNT_OF(metadata); i++)
        if (labels_get(labels, metadata[i]).len)
            labels = labels_set(arena, labels, metadata[i], STR(""));
    return labels;
}

void node_settle_names(struct node *node)
{
    if (node_keeps_name(node))
        return;
    for (size_t i = 0; i < node->rows.count; i++)
        node->rows.items[i].labels = node_drop_name(node, node->arena, node->rows.items[i].labels);
}

double node_scalar(const struct node *node, size_t index, size_t step)
{
    return index < node->scalar_count ? node->scalars[index][step] : NAN;
}

static bool constant_value(const struct expr *expr, struct grid grid, double *value)
{
    double left = 0;
    double right = 0;
    switch (expr->kind) {
    case EXPR_NUMBER:
        *value = expr->number;
        return true;
    case EXPR_DURATION:
        *value = (double)duration_ms(expr->duration, grid.step_ms) / 1000;
        return true;
    case EXPR_CALL:
        *value = (double)(str_is(expr->text, "start") ? grid.start_ms : grid_end(grid)) / 1000;
        return expr_is_bare_call(expr, "start") || expr_is_bare_call(expr, "end");
    case EXPR_NEGATE:
        if (!constant_value(expr->children[0], grid, &right))
            return false;
        *value = -right;
        return true;
    case EXPR_BINARY:
        if (operator_class(expr->binary.op) != OPERATOR_ARITHMETIC ||
            !constant_value(expr->children[0], grid, &left) ||
            !constant_value(expr->children[1], grid, &right))
            return false;
        *value = binary_op_value(expr->binary.op, left, right);
        return true;
    default:
        return false;
    }
}

bool eval_at_time(const struct expr *window, struct grid query_grid, int64_t *time_ms)
{
    double seconds = 0;
    if (window->child_count < 2 || !constant_value(window->children[1], query_grid, &seconds))
        return false;
    /* fmin() also puts NaN at the end of time, where there are no samples. */
    *time_ms = llround(fmax(fmin(seconds * 1000, (double)TIME_MAX_MS), (double)-TIME_MAX_MS));
    return true;
}

static bool query_range_vector(struct evaluator *evaluator, struct arena *arena,
                               const struct expr *expr, struct eval_result *result,
                               struct error *error)
{
    struct node node = node_new(evaluator, arena, expr, evaluator->options.grid, error);
    bool done = node_check(&node) && window_read_range(&node, &result->range);
    arena_free(node.scratch);
    return done;
}

static bool keeps_order(const struct evaluator *evaluator, const struct expr *expr)
{
    const struct function *function = function_find(expr);
    return evaluator->options.instant || (dialect_of(evaluator, expr) == DIALECT_VICTORIA &&
                                          function && function->flags & ORDERS_ROWS);
}

static bool query_rows(struct evaluator *evaluator, struct arena *arena, const struct expr *expr,
                       struct eval_result *result, struct error *error)
{
    struct grid grid = evaluator->options.grid;
    struct matrix *rows = &result->matrix;
    if (!evaluate(evaluator, arena, expr, grid, rows, error))
        return false;
    /* A scalar always has a value, but for a range query in MetricsQL. */
    if (result->type == VALUE_SCALAR &&
        (evaluator->options.instant || dialect_of(evaluator, expr) != DIALECT_VICTORIA)) {
        struct row row = {.values = scalar_values(arena, *rows, grid.count)};
        *rows = (struct matrix){arena_copy(arena, &row, 1, sizeof row), 1, 1};
    }
    rows_drop_empty(rows, grid.count);
    if (evaluator->options.prefetch)
        return true;
    struct arena *scratch = arena_new(arena);
    bool distinct = rows_merge_twins(scratch, rows, grid.count, error);
    arena_free(scratch);
    if (distinct && !keeps_order(evaluator, expr))
        matrix_sort(rows);
    return distinct;
}

bool eval_query(struct arena *arena, const struct expr *expr, const struct eval_options *options,
                const struct eval_source *source, struct eval_result *result, struct error *error)
{
    struct evaluator evaluator = {*options, source, &result->stats};
    if (!options->lookback_ms)
        evaluator.options.lookback_ms = 5 * MINUTE_MS;
    if (!options->subquery_step_ms)
        evaluator.options.subquery_step_ms = MINUTE_MS;

    *result = (struct eval_result){.type = eval_type(expr)};
    if (result->type == VALUE_STRING && options->instant) {
        result->string = str_copy(arena, expr->text);
        return true;
    }
    if (result->type == VALUE_RANGE && options->instant)
        return query_range_vector(&evaluator, arena, expr, result, error);
    if (result->type == VALUE_RANGE)
        result->type = VALUE_VECTOR;
    return query_rows(&evaluator, arena, expr, result, error);
}
