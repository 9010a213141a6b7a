#include "engine/summary/reader.h"

#include "derive/catalogue/usage.h"
#include "derive/findings/findings.h"
#include "engine/store/summaries.h"
#include "sys/parallel.h"

/* With less than this share of the samples that a summary had, retention has taken some. */
#define SAMPLES_KEPT_MIN 0.9

static bool is_held(const struct selection *selection)
{
    return selection->row->summarised && !selection->restricting.count;
}

bool summaries_hold(struct selections selections)
{
    for (size_t i = 0; i < selections.count; i++)
        if (!is_held(&selections.items[i]))
            return false;
    return true;
}

struct value_stream {
    const struct analysis_options *options;
    struct arena *scratch;
    struct jobs jobs;
    const struct selection *selection;
    struct summary_sink sink;
    struct error *error;
    bool failed;
    bool of_findings;
};

/* Thresholds cannot be applied again without samples, but a rule's severity can. False for a
 * finding that has been turned off. */
static bool follow_severity(struct value_stream *stream, const struct job *job,
                            struct labels *labels)
{
    const struct finding_settings *settings = stream->options->findings;
    if (job->summary.state == SUMMARY_CURRENT)
        return true;
    const struct rule *rule = rule_find(labels_get(*labels, STR("finding")));
    enum severity severity = rule ? rule_severity_set(settings, rule, job) : SEVERITY_KINDS;
    if (severity != SEVERITY_KINDS)
        *labels =
            labels_set(stream->scratch, *labels, STR("severity"), str_of(severity_names[severity]));
    return severity != SEVERITY_OFF;
}

static bool take_value(void *context, size_t index, struct labels labels, double value)
{
    struct value_stream *stream = context;
    if (stream->of_findings || !stream->sink.own_labels_only)
        arena_reset(stream->scratch);
    if (stream->of_findings && !follow_severity(stream, stream->jobs.items[index], &labels))
        return true;
    struct derived result = {labels, stream->jobs.items[index], value};
    if (!stream->sink.own_labels_only) {
        struct arena *arena = stream->scratch;
        result.labels =
            job_labels_over(arena, stream->selection->echo, result.job, stream->options->schema);
        if (labels.count)
            result.labels = labels_merge(arena, result.labels, labels);
        if (!matchers_match(stream->selection->filtering, result.labels))
            return true;
    }
    stream->failed = !stream->sink.take(stream->sink.context, index, &result, stream->error);
    return !stream->failed;
}

static void warn_of_failures(struct request_context *request, struct jobs jobs)
{
    for (size_t i = 0; i < jobs.count; i++) {
        const struct job *job = jobs.items[i];
        if (job_is_summary(job) && !job->summary.has_values) {
            request_warn(request,
                         "job %.*s is left out: it could not be analysed; ask for it by its id to "
                         "see why",
                         STR_BRIEF(job->id));
            request_note_omission(request);
        } else if (job_is_summary(job) && job->summary.state == SUMMARY_FAILED) {
            request_warn(request,
                         "job %.*s has an outdated summary: it could not be analysed again; ask "
                         "for it by its id to see why",
                         STR_BRIEF(job->id));
        }
    }
}

struct reading {
    const struct summary_reader *reader;
    struct jobs jobs;
    struct summary_keys keys;
    const struct summary_read *reads;
    struct arena **arenas;
};

static bool read_one(void *context, size_t index, struct error *error)
{
    const struct reading *reading = context;
    const struct summary_read *read = &reading->reads[index];
    struct arena *arena = reading->arenas[index];
    const char *series = read->selection->row->name;
    struct value_stream stream = {&reading->reader->analyzer->options,
                                  arena_new(arena),
                                  reading->jobs,
                                  read->selection,
                                  read->sink,
                                  error,
                                  .of_findings = str_is(STR("job_finding"), series)};
    struct transaction *transaction = store_read(arena, reading->reader->store);
    summaries_visit_values(transaction, arena, reading->keys, series, take_value, &stream);
    return !stream.failed && transaction_end(transaction, error);
}

bool summary_read_all(const struct summary_reader *reader, struct jobs jobs,
                      const struct summary_read *reads, size_t count, struct error *error)
{
    struct request_context *request = reader->analyzer->querier->request;
    if (!reader->store || !jobs.count || !count)
        return true;
    warn_of_failures(request, jobs);
    struct arena *arena = arena_new(request->arena);
    struct reading reading = {reader, jobs, summary_keys_of(arena, jobs), reads,
                              ARENA_ARRAY(arena, struct arena *, count)};
    for (size_t i = 0; i < count; i++)
        reading.arenas[i] = arena_new(arena);
    bool read =
        count == 1 ? read_one(&reading, 0, error) : parallel_run(count, read_one, &reading, error);
    arena_free(arena);
    return read;
}

bool summary_read(const struct summary_reader *reader, struct jobs jobs,
                  const struct selection *selection, struct summary_sink sink, struct error *error)
{
    return !is_held(selection) ||
           summary_read_all(reader, jobs, &(struct summary_read){selection, sink}, 1, error);
}

static bool add_result(void *context, size_t index, const struct derived *result,
                       struct error *error)
{
    (void)index;
    (void)error;
    struct derivation *d = context;
    d->warnings.count = 0; /* they said why the samples gave nothing */
    ARRAY_PUSH(d->arena, &d->results,
               (struct derived){labels_copy(d->arena, result->labels), d->whole, result->value});
    return true;
}

/* A summary is of the whole job, not of a part. */
static bool may_fall_back(const struct derivation *d)
{
    return !d->results.count && !d->failed && d->whole->summary.key && !d->whole->part.len;
}

/* Under other rules the samples may rightly give nothing, so an outdated summary's values count
 * only if the samples are gone. Appends what tells that. */
static struct derivation *check_samples(const struct summary_reader *reader,
                                        const struct derivation *d, struct derivations *checks)
{
    static const struct selection counting = {&row_measured_seconds};
    enum summary_state state = d->whole->summary.state;
    if (!may_fall_back(d) || !is_held(d->selection) || job_is_summary(d->whole) ||
        state == SUMMARY_CURRENT || state == SUMMARY_SAMPLES_GONE)
        return NULL;
    struct derivation *check =
        analysis_add(reader->analyzer, checks, &counting, d->whole, SPAN_ALWAYS, false);
    check->optional = d->optional;
    return check;
}

static bool has_its_samples(const struct derivation *d, const struct derivation *check)
{
    int64_t before = d->whole->summary.measured_seconds;
    if (!check || check->failed)
        return false;
    /* If no use was ever measured, nothing tells; but rules can change only the findings. */
    return before ? !summary_has_lost_samples(before, check) : d->selection->row->follows_rules;
}

bool summary_has_lost_samples(int64_t measured_seconds, const struct derivation *counted)
{
    return counted->results.items[0].value < SAMPLES_KEPT_MIN * (double)measured_seconds;
}

static bool fall_back(const struct summary_reader *reader, struct derivation *d,
                      struct error *error)
{
    if (job_is_summary(d->whole) && !is_held(d->selection))
        derivation_warn(
            d, "the upstream no longer has the samples of job %.*s; only its summary is left",
            STR_BRIEF(d->whole->id));
    return summary_read(reader, (struct jobs){&d->whole, 1}, d->selection,
                        (struct summary_sink){add_result, d}, error);
}

bool summary_derive(const struct summary_reader *reader, struct derivations list,
                    struct error *error)
{
    struct request_context *request = reader->analyzer->querier->request;
    if (!analysis_run(reader->analyzer, list, error))
        return false;
    struct derivations checks = {0};
    struct derivation **check_of = ARENA_ARRAY(request->arena, struct derivation *, list.count);
    for (size_t i = 0; i < list.count; i++)
        check_of[i] = check_samples(reader, list.items[i], &checks);
    if (checks.count && !analysis_run(reader->analyzer, checks, error))
        return false;
    for (size_t i = 0; i < list.count; i++) {
        if (may_fall_back(list.items[i]) && !has_its_samples(list.items[i], check_of[i]) &&
            !fall_back(reader, list.items[i], error))
            return false;
        ARRAY_APPEND(request->arena, &request->notes.warnings, list.items[i]->warnings);
        if (list.items[i]->failed)
            request_note_omission(request);
    }
    return true;
}
