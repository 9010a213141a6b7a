#include "engine/analysis/making.h"

#include "base/guard.h"
#include "derive/aggregates/checkpoint.h"
#include "engine/analysis/aggregation.h"
#include "engine/jobs/freshness.h"
#include "sys/metrics.h"

/* With more jobs that cannot be analysed than this, the fault is hardly theirs. */
enum { FAILED_JOBS_MAX = 16 };

/* Some jobs' wanted aggregates, which are made in one scan. */
struct job_group {
    struct supply *supply;
    const struct map_entry *jobs; /* each value is a struct wanted_list */
    size_t count;
    bool failed_before; /* as part of another group */
    struct arena *arena;
};

/* If one aggregate needs all of a job's samples, the others may as well start again. */
static bool can_go_on(const struct supply *supply, const struct wanted_list *list)
{
    for (size_t k = 0; k < list->count; k++) {
        const struct aggregate_spec *spec = &list->items[k]->work.spec;
        if (spec->span.from_ms <= job_start_ms(spec->job) &&
            !checkpoint_is_usable(wanted_checkpoint(list->items[k]), spec->job,
                                  supply_settled_ms(supply)))
            return false;
    }
    return !list->must_start_again;
}

static bool scan_group(void *context, struct error *error)
{
    struct job_group *group = context;
    int64_t settled = supply_settled_ms(group->supply);
    struct job_aggregates *jobs = ARENA_ARRAY(group->arena, struct job_aggregates, group->count);
    for (size_t i = 0; i < group->count; i++) {
        struct wanted_list *list = group->jobs[i].value;
        bool resumes = can_go_on(group->supply, list);
        for (size_t k = 0; k < list->count; k++) {
            struct aggregate_work *work = &list->items[k]->work;
            *work = (struct aggregate_work){work->spec, work->schema, arena_new(group->arena),
                                            arena_new(group->arena)};
            if (checkpoint_is_wanted(&work->spec, settled))
                checkpoint_begin(work, wanted_checkpoint(list->items[k]), resumes, settled);
            ARRAY_PUSH(group->arena, &jobs[i], work);
        }
    }
    return aggregation_run(group->supply->analyzer, group->arena, jobs, group->count, error);
}

/* False if they must start again. */
static bool publish(const struct job_group *group, struct wanted_list *list)
{
    list->must_start_again = false;
    for (size_t k = 0; k < list->count; k++)
        list->must_start_again |= checkpoint_has_failed(&list->items[k]->work);
    if (list->must_start_again)
        return false;
    struct request_context *request = group->supply->request;
    int64_t final_after_ms = group->supply->analyzer->options.final_after_ms;
    struct cache_tags tags = {0};
    job_cache_tags(group->arena, list->items[0]->work.spec.job, &tags);
    for (size_t k = 0; k < list->count; k++) {
        struct aggregate_work *work = &list->items[k]->work;
        bool is_new = supply_is_recent(group->supply, checkpoint_pass(work).from_ms);
        if (work->following)
            metric_add_for(METRIC_RUNNING_AGGREGATES,
                           (struct metric_labels){is_new ? "new" : "old"}, 1);
        struct kept_aggregate *kept = ARENA_NEW(work->keep, struct kept_aggregate);
        kept->result = work->spec.kind->finish(work);
        /* A replica that stood in may lack samples that the first has. */
        kept->checkpoint = request->used_fallback ? NULL : checkpoint_finish(work, kept->result);
        int64_t lifetime_ms =
            job_cache_lifetime_ms(request, work->spec.job, work->spec.timeline, final_after_ms);
        list->items[k]->cached.is_cyclic = kept->checkpoint;
        cache_fill(&list->items[k]->cached, work->keep, kept, lifetime_ms, tags);
    }
    return true;
}

static bool has_optional_job(const struct job_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        const struct wanted_list *list = group->jobs[i].value;
        bool required = false;
        for (size_t k = 0; k < list->count; k++)
            required |= list->items[k]->required;
        if (!required)
            return true;
    }
    return false;
}

static void give_up(struct supply *supply, const struct wanted_list *list, const char *cause)
{
    for (size_t k = 0; k < list->count; k++) {
        list->items[k]->failure = str_copy(supply->arena, str_of(cause)).ptr;
        cache_give_up(&list->items[k]->cached);
    }
    supply->failed_jobs++;
    request_never_cache(supply->request);
}

/* What another request needs must not fail this one. False if there is none of that. */
static bool drop_expected(const struct job_group *group)
{
    bool dropped = false;
    for (size_t i = 0; i < group->count; i++) {
        struct wanted_list *list = group->jobs[i].value;
        for (; (*ARRAY_LAST(list))->only_expected; list->count--) {
            cache_give_up(&(*ARRAY_LAST(list))->cached);
            map_entry(&group->supply->by_key, (*ARRAY_LAST(list))->key)->value = NULL;
            dropped = true;
        }
    }
    return dropped;
}

/* One job that is too large must not fail a query over many, so a group that fails is halved until
 * that job is alone. Memory may be short for a moment, so a job is given up only after two tries.
 */
static bool make_aggregates(struct job_group group, struct error *error)
{
    struct supply *supply = group.supply;
    group.arena = arena_new(supply->arena);
    bool made = guard_run(scan_group, &group, guard_stop(), error);
    ARRAY(struct map_entry) again = {0};
    for (size_t i = 0; made && i < group.count; i++)
        if (!publish(&group, group.jobs[i].value))
            ARRAY_PUSH(supply->arena, &again, group.jobs[i]);
    arena_free(group.arena);
    if (again.count)
        return make_aggregates((struct job_group){supply, again.items, again.count}, error);
    if (!made && error_is_of_input(error) && drop_expected(&group))
        return make_aggregates(group, error);
    if (made || !error_is_of_input(error) || !has_optional_job(&group) ||
        supply->failed_jobs == FAILED_JOBS_MAX)
        return made;
    if (group.count == 1 && group.failed_before) {
        give_up(supply, group.jobs->value, error->message);
        return true;
    }
    size_t half = group.count / 2;
    struct job_group first = {supply, group.jobs, half, true};
    struct job_group second = {supply, group.jobs + half, group.count - half, true};
    return (!half || make_aggregates(first, error)) && make_aggregates(second, error);
}

bool make_wanted(struct supply *supply, struct error *error)
{
    struct job_group all = {supply, supply->jobs.items, supply->jobs.count};
    supply->jobs = (struct map){supply->arena};
    return !all.count || make_aggregates(all, error);
}
