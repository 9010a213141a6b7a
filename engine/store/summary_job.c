/* Sets a stored job beside what is known of the job now. */
#include "engine/store/summaries.h"

#include "base/array.h"

struct job *summary_copy_job(struct arena *arena, const struct job *stored)
{
    struct job *job = arena_copy(arena, stored, 1, sizeof *job);
    struct str *texts[] = {&job->id,      &job->cluster,   &job->user,
                           &job->account, &job->partition, &job->name};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = texts[i]->len ? str_copy(arena, *texts[i]) : (struct str){0};
    job->runs = (struct spans){
        arena_copy(arena, job->runs.items, job->runs.count, sizeof(struct span)), job->runs.count};
    return job;
}

struct job *summary_with_accounting(struct arena *arena, const struct job *stored,
                                    const struct job *job)
{
    struct job *both = arena_copy(arena, stored, 1, sizeof *both);
    both->user = stored->user.len ? stored->user : job->user;
    both->partition = stored->partition.len ? stored->partition : job->partition;
    both->account = job->account.len ? job->account : stored->account;
    both->name = job->name.len ? job->name : stored->name;
    both->outcome = job->outcome ? job->outcome : stored->outcome;
    return both;
}

bool summary_is_of(const struct job *stored, const struct job *job)
{
    /* One of them has no cluster if the schema has gained or lost its cluster label since. */
    bool same_cluster =
        !stored->cluster.len || !job->cluster.len || str_equal(stored->cluster, job->cluster);
    return str_equal(stored->id, job->id) && same_cluster &&
           !span_is_empty(span_intersect(spans_extent(stored->runs), spans_extent(job->runs)));
}

bool summary_outlasts(const struct job *stored, const struct job *job)
{
    int64_t slack_ms = JOB_GAP_INTERVALS * stored->interval_ms;
    return job_start_ms(job) > job_start_ms(stored) + slack_ms &&
           job_end_ms(job) <= job_end_ms(stored) + slack_ms;
}

int64_t summary_expected_seconds(const struct job *stored, const struct job *job)
{
    double share = 1;
    if (job->origin != JOB_FROM_ACCOUNTING_UNSAMPLED && job->booking.is_known) {
        /* Retention takes a job's beginning, never its end. */
        double lost_ms = (double)MAX(job_start_ms(job) - job_start_ms(stored), 0);
        share = MIN(((double)job_duration_ms(job) + lost_ms) / (double)job_duration_ms(stored), 1);
    }
    if (job->origin == JOB_FROM_ACCOUNTING && job_size(job) < job_size(stored))
        share *= (double)job_size(job) / (double)job_size(stored);
    return (int64_t)(share * (double)stored->summary.measured_seconds);
}
