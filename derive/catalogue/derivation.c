#include "derive/catalogue/derivation.h"

#include <math.h>

#include "derive/job/part.h"

void derivation_run(struct derivation *d)
{
    d->pending = false;
    d->results = (struct derived_list){0};
    d->warnings = (struct strs){0};
    d->job = job_part(d->arena, d->whole, d->selection->restricting);
    if (!d->job || job_is_summary(d->job))
        return;
    d->labels = labels_merge(d->arena, job_labels(d->arena, d->job, d->schema), d->selection->echo);
    d->selection->row->derive(d);
}

void derivation_copy_results(struct derivation *d)
{
    struct derived_list results = d->pending ? (struct derived_list){0} : d->results;
    struct strs warnings = d->pending ? (struct strs){0} : d->warnings;
    d->job = d->whole;
    d->labels = NO_LABELS;
    d->results = (struct derived_list){
        arena_copy(d->arena, results.items, results.count, sizeof *results.items), results.count};
    for (size_t i = 0; i < results.count; i++) {
        struct derived *copy = &d->results.items[i];
        copy->labels = labels_copy(d->arena, copy->labels);
        if (!copy->values)
            continue;
        copy->values = arena_copy(d->arena, copy->values, copy->axis.count, sizeof *copy->values);
        bool shares_axis = i && results.items[i - 1].axis.times_ms == copy->axis.times_ms &&
                           results.items[i - 1].axis.count == copy->axis.count;
        copy->axis = shares_axis ? copy[-1].axis : axis_copy(d->arena, copy->axis);
    }
    d->warnings = (struct strs){0};
    for (size_t i = 0; i < warnings.count; i++)
        ARRAY_PUSH(d->arena, &d->warnings, str_copy(d->arena, warnings.items[i]));
}

static void emit(struct derivation *d, struct labels labels, struct derived result)
{
    if (d->pending)
        return;
    result.labels = labels_merge(d->arena, d->labels, labels);
    /* A label that the row leaves empty does not undo an echoed one. */
    for (size_t i = 0; i < labels.count; i++) {
        struct str echoed = labels_get(d->labels, labels.items[i].name);
        if (!labels.items[i].value.len && echoed.len)
            result.labels = labels_set(d->arena, result.labels, labels.items[i].name, echoed);
    }
    result.job = d->whole;
    if (matchers_match(d->selection->filtering, result.labels))
        ARRAY_PUSH(d->arena, &d->results, result);
}

void derivation_emit(struct derivation *d, struct labels labels, double value)
{
    if (!isnan(value))
        emit(d, labels, (struct derived){.value = value});
}

void derivation_emit_timeline(struct derivation *d, struct labels labels, struct axis axis,
                              const double *values)
{
    for (size_t k = 0; k < axis.count; k++) {
        if (!value_is_absent(values[k])) {
            emit(d, labels, (struct derived){.axis = axis, .values = values});
            return;
        }
    }
}

bool derivation_wants(const struct derivation *d, const char *label, const char *value)
{
    return matchers_allow(d->selection->filtering, str_of(label), str_of(value));
}

const void *derivation_aggregate(struct derivation *d, struct aggregate_spec spec)
{
    spec.job = d->job;
    spec.from_birth = spec.counter && schema_metric(d->schema, spec.metric).born_in_job;
    spec.timeline |= d->selection->row->span == SPAN_TIMELINE;
    if (!spec.span.from_ms && !spec.span.to_ms)
        spec.span = SPAN_ALWAYS;
    const void *aggregate = d->store.get(d->store.context, &spec);
    d->pending |= !aggregate;
    return aggregate;
}

/* The upstream sends whole blocks, so for a finished job of this size a part costs nearly as much
 * as the whole, which the next query can use again. */
enum { CHEAP_JOB_POINTS = 8192, CHEAP_JOB_NODE_POINTS = 1 << 20 };

static int64_t oldest_awaited_ms(const struct job *job)
{
    int64_t oldest_ms = job->last_sample_ms;
    for (size_t i = 0; i < job->node_count; i++) {
        int64_t last_ms = spans_extent(job->nodes[i].spans).to_ms;
        if (job->last_sample_ms - last_ms <= JOB_SILENCE_MS)
            oldest_ms = MIN(oldest_ms, last_ms);
    }
    return oldest_ms;
}

struct span derivation_points(const struct derivation *d)
{
    const struct job *job = d->job;
    struct span extent = spans_extent(job->runs);
    /* One point before the span is needed, or for a silent job its last ones. */
    int64_t from_ms = MIN(d->span.from_ms, job->last_sample_ms) - 2 * job->interval_ms;
    if (job->running) /* and those from which a late node's values are held */
        from_ms = MIN(from_ms, oldest_awaited_ms(job) - 2 * job->interval_ms);
    struct span wanted = span_intersect((struct span){from_ms, d->span.to_ms}, extent);
    int64_t points = job_duration_ms(job) / job->interval_ms;
    bool cheap = !job->running && points <= CHEAP_JOB_POINTS &&
                 points * (int64_t)job->node_count <= CHEAP_JOB_NODE_POINTS;
    bool most = 2 * (wanted.to_ms - wanted.from_ms) > extent.to_ms - extent.from_ms;
    if (d->selection->row->span == SPAN_WHOLE_JOB || cheap || most)
        return SPAN_ALWAYS;
    /* Rounded, so that queries a moment apart share an aggregate. */
    int64_t unit_ms = MAX(MINUTE_MS, 6 * job->interval_ms);
    return (struct span){timestamp_floor(wanted.from_ms, unit_ms),
                         timestamp_ceil(wanted.to_ms, unit_ms)};
}

struct aggregate_spec derivation_metric_spec(struct derivation *d,
                                             const struct aggregate_kind *kind, struct str metric)
{
    enum metric_type type = d->selection->parameters.metric_type;
    struct aggregate_spec spec = {kind, .metric = metric, .counter = type == METRIC_COUNTER};
    if (signal_named(metric, SIGNAL_NONE))
        spec.counter = false;
    else
        spec.reach = d->reach;
    if (type == METRIC_BY_SCHEMA)
        spec.counter = job_metric(d->job, d->schema, metric).counter;
    for (size_t i = 0; i < d->selection->filtering.count; i++) {
        const struct matcher *matcher = &d->selection->filtering.items[i];
        if (matcher->op == MATCH_EQUAL && names_contain(d->schema->identity_labels, matcher->name))
            spec.only = (struct label){matcher->name, matcher->value};
    }
    return spec;
}

static struct metric_groups collect_groups(struct derivation *d, struct aggregate_spec base,
                                           struct strs metrics, bool of_role)
{
    struct metric_groups found = {0};
    for (size_t i = 0; i < metrics.count; i++) {
        struct aggregate_spec spec = derivation_metric_spec(d, base.kind, metrics.items[i]);
        spec.span = base.span;
        spec.window_ms = base.window_ms;
        spec.variant = base.variant;
        spec.reach = of_role ? REACH_OWN : spec.reach;
        spec.in_role_unit = of_role && schema_metric(d->schema, spec.metric).scale != 0;
        const struct aggregate_groups *groups = derivation_aggregate(d, spec);
        if (!groups || (of_role && found.count))
            continue;
        for (size_t k = 0; k < groups->count; k++) {
            struct labels identity = *(const struct labels *)groups->items[k];
            struct metric_group group = {
                groups->items[k], spec.metric, spec.counter,
                labels_set(d->arena, identity, STR("metric"), spec.metric)};
            ARRAY_PUSH(d->arena, &found, group);
        }
    }
    return d->pending ? (struct metric_groups){0} : found;
}

struct metric_groups derivation_metric_groups(struct derivation *d, struct aggregate_spec base)
{
    const struct parameters *parameters = &d->selection->parameters;
    struct metric_groups found = collect_groups(d, base, parameters->metrics, false);
    if (!found.count && parameters->metric_named && parameters->metrics.count &&
        derivation_explains_absence(d))
        derivation_warn(d, "job %.*s has no %.*s samples", STR_BRIEF(d->job->id),
                        STR_BRIEF(parameters->metrics.items[0]));
    return found;
}

struct metric_groups derivation_role_groups(struct derivation *d, struct aggregate_spec base,
                                            enum metric_role role)
{
    struct metric_infos entries = schema_entries_in(d->schema, role);
    struct strs metrics = {0};
    for (size_t i = 0; i < entries.count; i++)
        ARRAY_PUSH(d->arena, &metrics, str_of(entries.items[i]->name));
    return collect_groups(d, base, metrics, true);
}

const void *derivation_signal(struct derivation *d, const struct aggregate_kind *kind,
                              enum signal signal)
{
    const struct aggregate_groups *groups =
        derivation_aggregate(d, (struct aggregate_spec){kind, .signal = signal});
    return groups && groups->count ? groups->items[0] : NULL;
}

const struct inventory *derivation_inventory(struct derivation *d)
{
    const struct inventory *inventory = NULL;
    for (int depth = INVENTORY_DESCRIBED; depth <= INVENTORY_COUNTED; depth++) {
        /* A job's cards do not change with each sample, even where a timeline asks. */
        struct aggregate_spec spec = {&aggregate_inventory, d->job, SPAN_ALWAYS, .variant = depth};
        inventory = d->store.get(d->store.context, &spec);
        d->pending |= !inventory;
        if (!inventory || inventory->cards)
            break;
    }
    return inventory;
}

struct derived_list derivation_of(struct derivation *d, const char *name, struct labels given)
{
    struct span span = d->selection->row->span == SPAN_TIMELINE ? d->span : SPAN_ALWAYS;
    struct derivation inner = {d->arena,
                               d->schema,
                               d->findings,
                               d->store,
                               selection_of(d->arena, d->schema, name, given),
                               d->job,
                               span,
                               .reach = d->reach,
                               d->history};
    derivation_run(&inner);
    d->pending |= inner.pending;
    ARRAY_APPEND(d->arena, &d->warnings, inner.warnings);
    return inner.pending ? (struct derived_list){0} : inner.results;
}

void derivation_warn(struct derivation *d, const char *format, ...)
{
    struct error warning;
    va_list arguments;
    va_start(arguments, format);
    error_set_va(&warning, ERROR_NONE, format, arguments);
    va_end(arguments);
    ARRAY_PUSH(d->arena, &d->warnings, str_copy(d->arena, str_of(warning.message)));
}

bool derivation_explains_absence(const struct derivation *d)
{
    return !d->pending && d->job_named && d->selection->row_named;
}
