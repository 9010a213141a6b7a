#include "engine/analysis/analysis.h"

#include "base/memory.h"
#include "derive/aggregates/pace.h"
#include "engine/analysis/making.h"
#include "engine/store/history.h"

/* A batch's aggregates are held together, and so are those that they go on from. */
enum { BATCH_JOBS_MAX = 2048, BATCHES_IN_MEMORY_LIMIT = 16, UNLIMITED_BATCH_BYTES = 128 << 20 };
enum { ALERTS_BYTES_PER_JOB = 400 << 10 };

/* All derivations of some jobs, which share their scans. */
struct job_batch {
    struct derivations derivations;
    size_t jobs, bytes;
};

struct job_batches {
    struct job_batch **items;
    size_t count, capacity;
};

static struct earlier_runs find_earlier_runs(const void *context, struct arena *arena,
                                             const struct job *job)
{
    const struct analyzer *analyzer = context;
    struct transaction *transaction = store_read(arena, analyzer->options.store);
    struct earlier_runs runs = history_read(transaction, arena, job);
    struct error error;
    if (transaction_end(transaction, &error))
        return runs;
    request_warn(analyzer->querier->request, "the earlier runs of job %.*s cannot be read: %s",
                 STR_BRIEF(job->id), error.message);
    request_note_omission(analyzer->querier->request);
    return (struct earlier_runs){0};
}

static struct derivation derivation_for(const struct analyzer *analyzer,
                                        const struct selection *selection, const struct job *job,
                                        struct span span)
{
    return (struct derivation){
        analyzer->querier->request->arena,
        analyzer->options.schema,
        analyzer->options.findings,
        .selection = selection,
        .whole = job,
        .span = span,
        .reach = analyzer->for_principal ? REACH_PRIVATE : REACH_SELECTED,
        .history = {analyzer->options.store ? find_earlier_runs : NULL, analyzer},
        .pending = true};
}

struct derivation *analysis_add(const struct analyzer *analyzer, struct derivations *list,
                                const struct selection *selection, const struct job *job,
                                struct span span, bool job_named)
{
    struct derivation d = derivation_for(analyzer, selection, job, span);
    d.job_named = job_named;
    ARRAY_PUSH(d.arena, list, arena_copy(d.arena, &d, 1, sizeof d));
    return *ARRAY_LAST(list);
}

struct derivation *analysis_add_named(const struct analyzer *analyzer, struct derivations *list,
                                      const char *name, struct labels given, const struct job *job)
{
    const struct selection *selection =
        selection_of(analyzer->querier->request->arena, analyzer->options.schema, name, given);
    return analysis_add(analyzer, list, selection, job, SPAN_ALWAYS, false);
}

/* Estimates the size of a job's aggregates. The pace is the largest that is asked of many jobs at
 * once, and a round of alerts makes some twenty small ones too. */
static size_t job_bytes(const struct job *job)
{
    return pace_bytes(job) + (job->running ? ALERTS_BYTES_PER_JOB : 0);
}

static struct job_batches split_into_batches(struct arena *arena, struct derivations list)
{
    size_t bytes_max =
        memory_limit() ? memory_limit() / BATCHES_IN_MEMORY_LIMIT : UNLIMITED_BATCH_BYTES;
    struct job_batches batches = {0};
    struct map by_job = {arena};
    for (size_t i = 0; i < list.count; i++) {
        const struct job *job = list.items[i]->whole;
        struct map_entry *entry = map_entry(&by_job, job->id);
        if (!entry->value) {
            struct job_batch *last = batches.count ? *ARRAY_LAST(&batches) : NULL;
            if (!last || last->jobs == BATCH_JOBS_MAX || last->bytes >= bytes_max)
                ARRAY_PUSH(arena, &batches, ARENA_NEW(arena, struct job_batch));
            entry->value = last = *ARRAY_LAST(&batches);
            last->jobs++;
            last->bytes += job_bytes(job);
        }
        ARRAY_PUSH(arena, &((struct job_batch *)entry->value)->derivations, list.items[i]);
    }
    return batches;
}

/* The rules leave far more behind than their results, and a query may run them on thousands of
 * jobs. So results are copied out if they are small, or if the aggregates end with the batch. */
static bool run_derivation(struct supply *supply, struct derivation *d, struct error *error)
{
    struct arena *lasting = d->arena;
    struct arena *own = d->arena = arena_new(supply->holder);
    supply_run(supply, d);
    d->arena = lasting;
    if (d->pending || supply->holder == supply->arena || d->selection->row->summarised) {
        derivation_copy_results(d);
        if (!d->pending || !supply->wants_part)
            arena_free(own);
    }
    if (!supply->failure)
        return true;
    d->pending = false;
    d->failed = true;
    derivation_warn(d, "job %.*s is left out: it could not be analysed: %s",
                    STR_BRIEF(d->whole->id), supply->failure);
    return d->optional || error_set(error, ERROR_EXECUTION, "%s", supply->failure);
}

static void add_expected(struct supply *supply, const struct wanted_list *list)
{
    const struct analyzer *analyzer = supply->analyzer;
    const struct job *job = list->items[0]->work.spec.job;
    if (!analyzer->expected.count || !job->running || job->whole ||
        !supply_needs_only_recent(supply, list))
        return;
    struct arena *arena = arena_new(supply->arena);
    supply->only_expects = true;
    for (size_t i = 0; i < analyzer->expected.count; i++, arena_reset(arena)) {
        const struct expected_row *row = &analyzer->expected.items[i];
        struct derivation d = derivation_for(analyzer, row->selection, job, row->span);
        d.arena = arena;
        d.optional = true;
        if (job_matches(job, analyzer->options.schema, row->matchers))
            supply_run(supply, &d);
    }
    supply->only_expects = false;
    arena_free(arena);
}

static bool run_batch(struct supply *supply, struct derivations list, struct error *error)
{
    for (bool pending = true; pending;) {
        pending = false;
        for (size_t i = 0; i < list.count; i++) {
            if (list.items[i]->pending && !run_derivation(supply, list.items[i], error))
                return false;
            pending |= list.items[i]->pending;
        }
        for (size_t i = 0; i < supply->jobs.count; i++)
            add_expected(supply, supply->jobs.items[i].value);
        if (!make_wanted(supply, error))
            return false;
        supply_wait_for_others(supply);
    }
    return true;
}

static bool any_keeps_aggregates(struct derivations list)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i]->keeps_aggregates)
            return true;
    return false;
}

bool analysis_run(const struct analyzer *analyzer, struct derivations list, struct error *error)
{
    struct arena *lasting = analyzer->querier->request->arena;
    struct arena *arena = arena_new(lasting);
    struct job_batches batches = split_into_batches(arena, list);
    size_t failed_jobs = 0;
    for (size_t i = 0; i < batches.count; i++) {
        struct derivations own = batches.items[i]->derivations;
        bool releases = i + 1 < batches.count && !any_keeps_aggregates(own);
        struct arena *scratch = arena_new(arena);
        struct supply supply = supply_new(analyzer, scratch, releases ? scratch : lasting);
        supply.failed_jobs = failed_jobs;
        if (!run_batch(&supply, own, error))
            return false;
        failed_jobs = supply.failed_jobs;
        arena_free(scratch);
    }
    arena_free(arena);
    return true;
}
