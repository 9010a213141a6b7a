#include "engine/store/summaries.h"

#include "base/array.h"
#include "engine/store/hosts.h"
#include "proto/json_write.h"
#include "sys/clock.h"

static void bind_runs(struct statement *insert, struct arena *arena, struct spans runs)
{
    struct buffer text = {arena};
    for (size_t i = 0; i < runs.count; i++)
        buffer_printf(&text, "%c[%lld,%lld]", i ? ',' : '[', (long long)runs.items[i].from_ms,
                      (long long)runs.items[i].to_ms + 1);
    buffer_put_char(&text, ']');
    if (runs.count > 1)
        statement_bind_text(insert, buffer_str(&text));
    else
        statement_bind_null(insert);
}

/* Returns the key that the job had, so that a reader who holds it finds the new values; or 0. */
static int64_t remove_summary(struct transaction *transaction, const struct job *job)
{
    struct statement *remove = statement_new(
        transaction, "DELETE FROM summaries WHERE jobid = ?1 AND (cluster IN (?2, '') OR ?2 = '')"
                     " AND end_ms > ?3 AND start_ms < ?4 RETURNING id");
    statement_bind_text(remove, job->id);
    statement_bind_text(remove, job->cluster);
    statement_bind_int(remove, job_start_ms(job));
    statement_bind_int(remove, job_end_ms(job));
    return statement_run_int(remove);
}

static void put_values(struct transaction *transaction, struct arena *arena, int64_t key,
                       struct summary_values values)
{
    struct statement *name =
        statement_new(transaction, "INSERT OR IGNORE INTO summary_series (name) VALUES (?)");
    struct statement *insert = statement_new(
        transaction, "INSERT OR REPLACE INTO summary_values (series, summary, labels, value)"
                     " SELECT id, ?, ?, ? FROM summary_series WHERE name = ?");
    for (size_t i = 0; i < values.count; i++) {
        struct buffer labels = {arena};
        json_labels(&(struct json_writer){&labels}, values.items[i].labels);
        statement_bind_text(name, str_of(values.items[i].series));
        statement_run(name);
        statement_bind_int(insert, key);
        statement_bind_text(insert, buffer_str(&labels));
        statement_bind_number(insert, values.items[i].value);
        statement_bind_text(insert, str_of(values.items[i].series));
        statement_run(insert);
    }
}

static void bind_attributes(struct statement *statement, const struct job *job)
{
    statement_bind_text(statement, job->user);
    statement_bind_text(statement, job->account);
    statement_bind_text(statement, job->partition);
    statement_bind_text(statement, job->name);
    statement_bind_text(statement, str_of(outcome_names[job->outcome]));
}

int64_t summaries_put(struct transaction *transaction, struct arena *arena, const struct job *job,
                      int64_t fingerprint, int64_t measured_seconds, struct summary_values values)
{
    int64_t key = remove_summary(transaction, job);
    struct statement *insert = statement_new(
        transaction,
        "INSERT INTO summaries (id, jobid, cluster, user, account, partition, name, outcome,"
        " start_ms, end_ms, runs, nodes, interval_ms, measured_seconds, summarised_ms,"
        " several_users, accounted_only, fingerprint)"
        " VALUES (nullif(?, 0),?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?) RETURNING id");
    statement_bind_int(insert, key);
    statement_bind_text(insert, job->id);
    statement_bind_text(insert, job->cluster);
    bind_attributes(insert, job);
    statement_bind_int(insert, job_start_ms(job));
    statement_bind_int(insert, job_end_ms(job));
    bind_runs(insert, arena, job->runs);
    statement_bind_int(insert, (int64_t)job_size(job));
    statement_bind_int(insert, job->interval_ms);
    statement_bind_int(insert, measured_seconds);
    statement_bind_int(insert, clock_now_ms());
    statement_bind_int(insert, job->id_use == JOB_ID_MIXED);
    statement_bind_int(insert, job_is_from_accounting(job));
    statement_bind_int(insert, fingerprint);
    key = statement_run_int(insert);
    put_values(transaction, arena, key, values);
    hosts_put(transaction, arena, key, job);
    return key;
}

static void put_accounting(struct transaction *transaction, struct arena *arena,
                           const struct job *stored, const struct job *job)
{
    struct statement *update =
        statement_new(transaction, "UPDATE summaries SET user = ?, account = ?, partition = ?, "
                                   "name = ?, outcome = ? WHERE id = ?");
    bind_attributes(update, summary_with_accounting(arena, stored, job));
    statement_bind_int(update, stored->summary.key);
    statement_run(update);

    struct statement *rename = statement_new(
        transaction, "UPDATE summary_values SET labels = json_set(labels, '$.job_name', ?1)"
                     " WHERE ?1 != '' AND summary = ?2"
                     " AND series = (SELECT id FROM summary_series WHERE name = 'job_info')");
    statement_bind_text(rename, job->name);
    statement_bind_int(rename, stored->summary.key);
    statement_run(rename);

    int64_t wait_ms = MAX(job_start_ms(stored) - job->booking.submit_ms, 0);
    struct summary_value wait = {"job_queue_wait_seconds", .value = (double)wait_ms / 1000};
    if (job->booking.submit_ms)
        put_values(transaction, arena, stored->summary.key, (struct summary_values){&wait, 1});
    struct label how = {STR("outcome"), str_of(outcome_names[job->outcome])};
    struct summary_value outcome = {"job_outcome", {&how, 1}, 1};
    if (job->outcome && !stored->outcome)
        put_values(transaction, arena, stored->summary.key, (struct summary_values){&outcome, 1});
}

static void update_state(struct transaction *transaction, int64_t key, const char *state)
{
    struct statement *update =
        statement_new(transaction, "UPDATE summaries SET state = ? WHERE id = ?");
    statement_bind_text(update, str_of(state));
    statement_bind_int(update, key);
    statement_run(update);
}

void summaries_put_samples_gone(struct transaction *transaction, struct arena *arena,
                                const struct job *stored, const struct job *job)
{
    if (job)
        put_accounting(transaction, arena, stored, job);
    update_state(transaction, stored->summary.key, "samples_gone");
}

int64_t summaries_put_failure(struct transaction *transaction, struct arena *arena,
                              const struct job *stored, const struct job *job, int64_t fingerprint,
                              const char *cause)
{
    int64_t key =
        stored ? stored->summary.key
               : summaries_put(transaction, arena, job, fingerprint, 0, (struct summary_values){0});
    /* The wait doubles from a minute to about a day and a half. */
    struct statement *update = statement_new(
        transaction, "UPDATE summaries SET state = 'failed', fingerprint = ?, failure = ?,"
                     " retry_ms = ? + (60000 << min(attempts, 11)), attempts = attempts + 1,"
                     " summarised_ms = summarised_ms * ? WHERE id = ?");
    statement_bind_int(update, fingerprint);
    statement_bind_text(update, str_of(cause));
    statement_bind_int(update, clock_now_ms());
    statement_bind_int(update, stored != NULL);
    statement_bind_int(update, key);
    statement_run(update);
    return key;
}

void summaries_set_stale(struct transaction *transaction, int64_t key)
{
    update_state(transaction, key, "stale");
}

void summaries_set_provisional(struct transaction *transaction, int64_t key)
{
    struct statement *update =
        statement_new(transaction, "UPDATE summaries SET provisional = 1 WHERE id = ?");
    statement_bind_int(update, key);
    statement_run(update);
}

bool summaries_have_provisional(struct transaction *transaction)
{
    return statement_run_int(
        statement_new(transaction, "SELECT EXISTS (SELECT 1 FROM summaries WHERE provisional)"));
}

void summaries_set_provisional_stale(struct transaction *transaction)
{
    transaction_run(transaction,
                    "UPDATE summaries SET state = 'stale', provisional = 0 WHERE provisional");
}

void summaries_set_stale_within(struct transaction *transaction, struct span span)
{
    struct statement *update =
        statement_new(transaction, "UPDATE summaries SET state = 'stale'"
                                   " WHERE end_ms >= ? AND start_ms <= ? AND state != 'stale'");
    statement_bind_int(update, span.from_ms);
    statement_bind_int(update, span.to_ms);
    statement_run(update);
}
