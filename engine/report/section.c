#include "engine/report/section.h"

#include "base/number.h"
#include "derive/catalogue/usage.h"

/* A task runs as a row that is in no catalogue, and is found again through its selection. */
struct task_selection {
    struct selection selection;
    struct report_task task;
    bool *samples_gone; /* set where accounting data outlasts them */
};

static void run_task(struct derivation *d)
{
    const struct task_selection *selection = (const struct task_selection *)d->selection;
    const struct report_task *task = &selection->task;
    *selection->samples_gone =
        d->whole->summary.measured_seconds && !d->whole->part.len && derivation_lacks_samples(d);
    /* Each place where cards are looked for would otherwise cost a read, once the last is empty. */
    for (int depth = INVENTORY_DESCRIBED; depth <= INVENTORY_COUNTED; depth++)
        derivation_aggregate(d, (struct aggregate_spec){&aggregate_inventory, .variant = depth});
    struct rule_input in = rule_input_begin(d);
    task->work(&in, task->context);
}

static bool fail_for_samples(const struct job *job, struct error *error)
{
    return error_set(
        error, ERROR_NOT_FOUND,
        "the upstream no longer has the samples of job %.*s, so there is no report; the "
        "job list still shows its summary, as do job_usage_ratio and job_finding",
        STR_BRIEF(job->id));
}

bool report_tasks_run(const struct summary_reader *reader, const struct report_task *tasks,
                      size_t count, struct error *error)
{
    static const struct series_row row = {.name = "report", .derive = run_task};
    struct arena *arena = reader->analyzer->querier->request->arena;
    struct derivations list = {0};
    bool *gone = ARENA_ARRAY(arena, bool, count);
    for (size_t i = 0; i < count; i++) {
        if (job_is_summary(tasks[i].job))
            return fail_for_samples(tasks[i].job, error);
        struct task_selection *selection = ARENA_NEW(arena, struct task_selection);
        *selection = (struct task_selection){{&row}, tasks[i], &gone[i]};
        analysis_add(reader->analyzer, &list, &selection->selection, tasks[i].job, SPAN_ALWAYS,
                     false)
            ->keeps_aggregates = true;
    }
    if (!summary_derive(reader, list, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (gone[i])
            return fail_for_samples(tasks[i].job, error);
    return true;
}

void put_number(struct json_writer *json, const char *key, double value)
{
    json_number(json_key(json, key), value);
}

void put_text(struct json_writer *json, const char *key, struct str text)
{
    if (text.len)
        json_string(json_key(json, key), text);
    else
        json_null(json_key(json, key));
}

void put_label(struct json_writer *json, const char *name, struct labels labels)
{
    put_text(json, name, labels_get(labels, str_of(name)));
}

void put_heading(struct json_writer *json, const char *title, enum unit unit)
{
    json_text(json_key(json, "title"), title);
    json_text(json_key(json, "unit"), unit_name(unit));
}

void write_point(struct json_writer *json, double value)
{
    char text[NUMBER_MAX_BYTES];
    if (isfinite(value))
        json_raw(json, (struct str){text, number_format_rounded(text, value, 5)});
    else
        json_null(json);
}

void put_times(struct json_writer *json, struct grid bins)
{
    json_seconds(json_key(json, "step_seconds"), bins.step_ms);
    json_begin_array(json_key(json, "times"));
    for (size_t k = 0; k < bins.count; k++)
        json_seconds(json, grid_time(bins, k));
    json_end_array(json);
}

struct measured measured_for_report(struct rule_input *in, enum signal signal)
{
    struct measured measured = rule_input_signal(in, signal);
    if (signal != SIGNAL_GPU_MEMORY_RATIO && signal != SIGNAL_GPU_MEMORY_USED)
        return measured;
    bool in_percent = schema_metric(in->derivation->schema, str_of(measured.source)).role ==
                      ROLE_GPU_MEMORY_USED_PERCENT;
    return in_percent == (signal == SIGNAL_GPU_MEMORY_RATIO) ? measured : (struct measured){signal};
}

const char *bandwidth_title(struct rule_input *in)
{
    bool of_cpus = rule_input_signal(in, SIGNAL_CPU_BANDWIDTH).source;
    return of_cpus ? "Memory bandwidth" : "HBM bandwidth";
}

const char *rate_title(struct rule_input *in, const char *series, const char *title)
{
    return rule_input_is_estimate(in, series) ? str_format(in->arena, "%s (estimated)", title).ptr
                                              : title;
}

struct str query_over(const struct rule_input *in, const char *function, struct str series)
{
    return str_format(in->arena, "%s(%s)", function, rule_input_query(in, series, NO_LABELS).ptr);
}

static bool agree(struct labels a, struct labels b, const char *names)
{
    for (struct str rest = str_of(names); rest.len;) {
        struct str name = str_next(&rest, ' ');
        if (!str_equal(labels_get(a, name), labels_get(b, name)))
            return false;
    }
    return true;
}

const struct derived *result_beside(struct derived_list list, struct labels labels,
                                    const char *names)
{
    for (size_t i = 0; i < list.count; i++)
        if (agree(list.items[i].labels, labels, names))
            return &list.items[i];
    return NULL;
}

double value_beside(struct derived_list list, struct labels labels, const char *names)
{
    const struct derived *result = result_beside(list, labels, names);
    return result ? result->value : NAN;
}

static int compare_highest_first(const void *a, const void *b)
{
    const struct derived *x = a;
    const struct derived *y = b;
    int order = COMPARE(y->value, x->value);
    return order ? order : labels_compare(x->labels, y->labels);
}

struct derived_list ranked(struct arena *arena, struct derived_list list)
{
    struct derived_list copy = {arena_copy(arena, list.items, list.count, sizeof *list.items),
                                list.count};
    ARRAY_SORT(&copy, compare_highest_first);
    return copy;
}
