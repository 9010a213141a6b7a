/* Jobs from the scheduler's records, imported or followed. They give the jobs that samples show
 * their owner, times, booking and GPUs, and make those that no job source knows. */
#include "engine/store/accounting.h"
#include "base/array.h"
#include "derive/job/build.h"
#include "engine/jobs/provider.h"
#include "engine/jobs/providers/neighbours.h"
#include "engine/jobs/providers/records.h"
#include "engine/jobs/providers/scrape_interval.h"
#include "proto/import/hostlist.h"

/* A record this near a job's samples is the job's even if its zone was mistaken. One further off is
 * of another job that had the id. */
#define SAME_JOB_MS DAY_MS
enum { LISTED_FOR_FACTS_MAX = 256, OTHER_IDS_MAX = 64 };

struct completion {
    struct job_resolver *resolver;
    struct arena *arena;
    bool gpus_are_scheduled;
    struct new_jobs made;
};

static struct accounting *open_accounting(struct job_resolver *resolver, struct arena *arena,
                                          struct transaction *transaction)
{
    return accounting_open(arena, transaction,
                           (struct accounting_clock){resolver->request->now_ms, JOB_SILENCE_MS,
                                                     resolver->options.follows_scheduler});
}

static bool may_be_same(struct str a, struct str b)
{
    return !a.len || !b.len || str_equal(a, b);
}

/* Of the records within `span`, those of the same job as the latest. */
static struct job_records choose(struct arena *arena, struct job_records all, struct str cluster,
                                 struct str user, struct span span)
{
    struct job_records fitting = {0};
    for (size_t i = 0; i < all.count; i++)
        if (may_be_same(all.items[i].cluster, cluster) && may_be_same(all.items[i].user, user) &&
            !span_is_empty(span_intersect(record_span(&all.items[i]), span)))
            ARRAY_PUSH(arena, &fitting, all.items[i]);
    struct job_records chosen = {0};
    for (size_t i = 0; i < fitting.count; i++)
        if (may_be_same(fitting.items[i].cluster, ARRAY_LAST(&fitting)->cluster) &&
            may_be_same(fitting.items[i].user, ARRAY_LAST(&fitting)->user))
            ARRAY_PUSH(arena, &chosen, fitting.items[i]);
    return chosen;
}

/* The id alone no longer says whose a sample is. A job made from samples that name no user may even
 * hold both users' runs. */
static void note_other_users(struct job *job, struct job_records all, bool runs_are_one_users)
{
    for (size_t i = 0; i < all.count; i++) {
        const struct job_record *record = &all.items[i];
        if (!may_be_same(record->cluster, job->cluster) || may_be_same(record->user, job->user))
            continue;
        bool mixed = !runs_are_one_users && spans_overlap(job->runs, record_span(record));
        job->id_use = MAX(job->id_use, mixed ? JOB_ID_MIXED : JOB_ID_REUSED);
    }
}

static bool hold_nodes(struct arena *keep, struct arena *scratch, struct job *job,
                       struct job_records records, struct error *error)
{
    struct map nodes = {scratch};
    for (size_t i = 0; i < records.count; i++) {
        struct strs names = {0};
        if (!hostlist_expand(scratch, records.items[i].nodes, &names, error))
            return false;
        for (size_t k = 0; k < names.count; k++) {
            struct map_entry *entry = map_entry(&nodes, names.items[k]);
            if (!entry->value)
                entry->value = ARENA_NEW(scratch, struct spans);
            ARRAY_PUSH(scratch, (struct spans *)entry->value, record_span(&records.items[i]));
        }
        if (names.count)
            ARRAY_PUSH(keep, &job->runs, record_span(&records.items[i]));
    }
    spans_join(&job->runs, 0);
    job->nodes = ARENA_ARRAY(keep, struct job_node, nodes.count);
    for (size_t i = 0; i < nodes.count; i++) {
        struct spans *held = nodes.items[i].value;
        spans_join(held, 0);
        job->nodes[job->node_count++] = (struct job_node){str_copy(keep, nodes.items[i].key),
                                                          spans_clip(keep, *held, SPAN_ALWAYS)};
    }
    qsort(job->nodes, job->node_count, sizeof *job->nodes, str_order);
    return true;
}

/* For a job of one run on many nodes, of which only the facts are needed. */
static bool hold_first_node(struct arena *keep, struct arena *scratch, struct job *job,
                            struct job_records records)
{
    struct str first;
    size_t count = records.count == 1 ? hostlist_count(scratch, records.items[0].nodes, &first) : 0;
    if (count <= LISTED_FOR_FACTS_MAX)
        return false;
    ARRAY_PUSH(keep, &job->runs, record_span(records.items));
    struct job_node node = {str_copy(keep, first), job->runs};
    job->nodes = arena_copy(keep, &node, 1, sizeof node);
    job->node_count = 1;
    job->unlisted_nodes = count - 1;
    return true;
}

static void describe(const struct completion *completion, struct arena *keep, struct job *job,
                     struct job_records records)
{
    records_describe(keep, job, records);
    job->booking.gpus_are_scheduled = completion->gpus_are_scheduled;
    if (!job->unlisted_nodes && (job_is_from_accounting(job) || records_fit(job, records)))
        records_hold_cards(keep, job, records);
}

/* Unlike a job that is built from samples, it has the scheduler's exact start and end. */
static bool make_job(struct completion *completion, struct job_lookup *lookup, struct str cluster,
                     struct job_records all, struct error *error)
{
    struct job_records records = choose(completion->arena, all, cluster, STR(""), SPAN_ALWAYS);
    struct arena *keep = lookup->keep;
    struct job *job = ARENA_NEW(keep, struct job);
    *job = (struct job){.id = str_copy(keep, lookup->id),
                        .cluster = str_copy(keep, cluster),
                        .any_port = true,
                        .origin = JOB_FROM_ACCOUNTING};
    struct arena *scratch = arena_new(completion->arena);
    bool abridged =
        completion->resolver->facts_only && hold_first_node(keep, scratch, job, records);
    if (!abridged && !hold_nodes(keep, scratch, job, records, error))
        return false;
    arena_free(scratch);
    if (!job->node_count)
        return true;
    const struct job_record *last = ARRAY_LAST(&records);
    job->running = record_is_running(last, completion->resolver->request->now_ms);
    job->other_ids = lookup->other_ids;
    describe(completion, keep, job, records);
    note_other_users(job, all, true);
    ARRAY_PUSH(completion->arena, &completion->made, job);

    /* One that is known only from series with its id gives way, since this one has those too. */
    for (size_t i = 0; i < lookup->jobs.count; i++) {
        if (may_be_same(lookup->jobs.items[i]->cluster, cluster)) {
            lookup->jobs.items[i] = job;
            return true;
        }
    }
    ARRAY_PUSH(keep, &lookup->jobs, job);
    return true;
}

static bool is_known(struct jobs jobs, struct str cluster)
{
    for (size_t i = 0; i < jobs.count; i++)
        if (jobs.items[i]->origin != JOB_FROM_LABELS &&
            may_be_same(jobs.items[i]->cluster, cluster))
            return true;
    return false;
}

static bool records_name_node(struct arena *arena, struct job_records records,
                              const struct job *job)
{
    struct strs names = {0};
    return records.count &&
           hostlist_expand(arena, ARRAY_LAST(&records)->nodes, &names, &(struct error){0}) &&
           strs_contain(names, instance_host(job->nodes[0].name));
}

/* Whether the samples are also those of another user's job with the id. */
static bool has_run_of_another(const struct job *job, struct job_records all,
                               struct job_records own)
{
    for (size_t i = 0; i < all.count; i++)
        if (!may_be_same(all.items[i].user, ARRAY_LAST(&own)->user) &&
            may_be_same(all.items[i].cluster, job->cluster) &&
            spans_overlap(job->runs, record_span(&all.items[i])))
            return true;
    return false;
}

/* Where an exporter names another owner at the very times of a record, the scheduler is right. */
static void complete_sampled(const struct completion *completion, struct arena *keep,
                             struct job *job, struct job_records all)
{
    struct span near = {job_start_ms(job) - SAME_JOB_MS, job_end_ms(job) + SAME_JOB_MS};
    struct job_records records = choose(completion->arena, all, job->cluster, job->user, near);
    bool names_user = job->user.len;
    bool has_nodes = job->origin != JOB_FROM_LABELS;
    if (!records.count && has_nodes && job->id_use == JOB_ID_UNIQUE) {
        records = choose(completion->arena, all, job->cluster, STR(""), spans_extent(job->runs));
        records.count =
            records_fit(job, records) && records_name_node(completion->arena, records, job)
                ? records.count
                : 0;
        job->user = records.count ? STR("") : job->user;
    }
    if (has_nodes && records_fit(job, records) && !has_run_of_another(job, all, records))
        records_set_times(keep, job, records, completion->resolver->request->now_ms);
    if (records.count)
        describe(completion, keep, job, records);
    note_other_users(job, all, names_user);
}

static bool complete_id(struct completion *completion, struct job_lookup *lookup,
                        struct job_records all, struct error *error)
{
    for (size_t i = 0; i < lookup->jobs.count; i++)
        complete_sampled(completion, lookup->keep, (struct job *)lookup->jobs.items[i], all);
    bool by_cluster = completion->resolver->options.schema->cluster_label != NULL;
    for (size_t i = all.count; i-- > 0;) {
        struct str cluster = by_cluster ? all.items[i].cluster : STR("");
        if (all.items[i].nodes.len && !is_known(lookup->jobs, cluster) &&
            !make_job(completion, lookup, cluster, all, error))
            return false;
    }
    return true;
}

static bool complete(struct lookup_batch *batch, struct error *error)
{
    struct arena *arena = batch->arena;
    struct transaction *transaction = store_read(arena, batch->resolver->options.store);
    struct accounting *accounting = open_accounting(batch->resolver, arena, transaction);
    struct completion completion = {batch->resolver, arena, accounting_has_gpus(transaction)};
    for (size_t i = 0; i < batch->count; i++) {
        struct job_lookup *lookup = batch->items[i];
        if (!complete_id(&completion, lookup, accounting_find(accounting, arena, lookup->id),
                         error))
            return false;
        for (size_t k = 0; k < lookup->jobs.count; k++) {
            struct job *job = (struct job *)lookup->jobs.items[k];
            if (!job->unlisted_nodes)
                neighbours_find(accounting, lookup->keep, job, batch->resolver->request->now_ms);
        }
    }
    return transaction_end(transaction, error) &&
           scrape_intervals_measure(batch->resolver, arena, completion.made, error);
}

static void add_other_id(struct lookup_batch *batch, struct job_lookup *lookup, struct str id)
{
    if (!id.len || lookup->other_ids.count == OTHER_IDS_MAX || strs_contain(lookup->other_ids, id))
        return;
    ARRAY_PUSH(lookup->keep, &lookup->other_ids, str_copy(lookup->keep, id));
    ARRAY_PUSH(batch->arena, &batch->ids, *ARRAY_LAST(&lookup->other_ids));
}

static bool name(struct lookup_batch *batch, struct error *error)
{
    struct arena *arena = arena_new(batch->arena);
    struct transaction *transaction = store_read(arena, batch->resolver->options.store);
    struct accounting *accounting = open_accounting(batch->resolver, arena, transaction);
    for (size_t i = accounting_has_sluids(transaction) ? 0 : batch->count; i < batch->count; i++) {
        struct job_records records = accounting_find(accounting, arena, batch->items[i]->id);
        for (size_t k = records.count; k-- > 0;) {
            add_other_id(batch, batch->items[i], records.items[k].original_sluid);
            add_other_id(batch, batch->items[i], records.items[k].sluid);
        }
    }
    bool read = transaction_end(transaction, error);
    arena_free(arena);
    return read;
}

static void resolve_alias(struct accounting *accounting, struct arena *arena, struct str *id)
{
    struct job_records records = accounting_find(accounting, arena, *id);
    if (records.count)
        *id = ARRAY_LAST(&records)->id;
}

static bool discover(struct job_discovery *discovery, struct error *error)
{
    struct arena *arena = discovery->resolver->request->arena;
    struct transaction *transaction = store_read(arena, discovery->resolver->options.store);
    struct accounting *accounting = open_accounting(discovery->resolver, arena, transaction);
    /* A cgroup exporter may have listed a job under the SLUID of a run. */
    for (size_t i = 0; i < discovery->ids->count; i++)
        if (record_is_sluid(discovery->ids->items[i]))
            resolve_alias(accounting, arena, &discovery->ids->items[i]);
    accounting_list(accounting, arena, discovery->matchers, discovery->span, discovery->ids);
    return transaction_end(transaction, error);
}

static bool may_be_alias(struct str id)
{
    return str_contains(id, STR("_")) || str_contains(id, STR("+")) || record_is_sluid(id);
}

static bool resolve_aliases(struct job_resolver *resolver, struct strs ids, struct error *error)
{
    struct arena *arena = resolver->request->arena;
    struct transaction *transaction = NULL;
    struct accounting *accounting = NULL;
    for (size_t i = 0; i < ids.count; i++) {
        if (!may_be_alias(ids.items[i]))
            continue;
        if (!transaction) {
            transaction = store_read(arena, resolver->options.store);
            accounting = open_accounting(resolver, arena, transaction);
        }
        resolve_alias(accounting, arena, &ids.items[i]);
    }
    return !transaction || transaction_end(transaction, error);
}

const struct job_provider provider_accounting = {resolve_aliases, discover, name,
                                                 .complete = complete};
