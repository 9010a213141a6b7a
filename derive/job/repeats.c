#include "derive/job/repeats.h"

#include "base/array.h"

enum { REPEATS_MAX = 2, PROBES = 8 };
#define STEP_MAX_MS (5 * MINUTE_MS)

/* How many of the samples after the one at `at` repeat it. */
static size_t repeats_after(struct samples s, size_t at)
{
    const int64_t *t = s.times_ms;
    for (size_t more = 1; more <= REPEATS_MAX && at + more < s.count; more++) {
        size_t next = at + more + 1;
        /* At either end of the series, the next cluster's step stands in for the missing one. */
        int64_t after_ms = next < s.count ? t[next] - t[next - 1] : 0;
        int64_t before_ms = at ? t[at] - t[at - 1] : 0;
        if (!at && next + more + 1 < s.count)
            before_ms = t[next + more + 1] - t[next + more];
        if (!after_ms && at > more + 1)
            after_ms = t[at - more - 1] - t[at - more - 2];
        int64_t step_ms = MIN(before_ms, after_ms);
        if (5 * (t[at + more] - t[at]) < 2 * step_ms && step_ms <= STEP_MAX_MS &&
            4 * MAX(before_ms, after_ms) < 5 * step_ms)
            return more;
    }
    return 0;
}

/* Two in a row, since missed scrapes can leave one pair between equal gaps. */
static bool has_repeats(struct samples s)
{
    for (size_t probe = 0; probe < PROBES; probe++) {
        size_t from = s.count * probe / PROBES;
        for (size_t at = from; at <= from + REPEATS_MAX && at + 1 < s.count; at++) {
            const int64_t *t = s.times_ms + at;
            if (at && 5 * (t[1] - t[0]) >= 2 * (t[0] - t[-1]))
                continue; /* as nearly all do */
            size_t more = repeats_after(s, at);
            if (more && at + more + 1 < s.count && repeats_after(s, at + more + 1))
                return true;
        }
    }
    return false;
}

void samples_drop_repeats(struct samples *samples)
{
    if (!has_repeats(*samples))
        return;
    /* Marked first, since the test looks at the samples before, too. */
    for (size_t at = 0; at < samples->count; at++)
        for (size_t more = repeats_after(*samples, at); more; more--)
            samples->values[++at] = value_absent();
    size_t kept = 0;
    for (size_t at = 0; at < samples->count; at++) {
        samples->times_ms[kept] = samples->times_ms[at];
        samples->values[kept] = samples->values[at];
        kept += !value_is_absent(samples->values[at]);
    }
    samples->count = kept;
}
