#include "derive/signals/samples.h"

#include <float.h>
#include <math.h>

#include "base/array.h"
#include "base/vector.h"
#include "derive/job/repeats.h"

VECTORIZED static size_t count_outside(struct samples samples, double least, double most)
{
    size_t outside = 0;
    for (size_t i = 0; i < samples.count; i++)
        outside += (size_t) !((samples.values[i] >= least) & (samples.values[i] <= most));
    return outside;
}

/* DCGM's codes for no value: a base for 32-bit, floating and 64-bit fields, plus 0 to 3. The
 * upstream rounds the long ones. */
static bool is_blank(double value)
{
    return (value >= 0x7ffffff0 && value <= 0x7ffffff3) || fabs(value - 0x1p47) < 1e4 ||
           value >= 0x1.ffp62;
}

static void drop_implausible(const struct metric_info *info, struct samples *s, size_t *dropped)
{
    bool has_blanks = info->exporter && info->exporter->has_blanks;
    double least = info->most > 0 ? 0 : -DBL_MAX;
    least = info->zero_is_missing ? DBL_MIN : least;
    /* Sensors overshoot their scale a little; garbage overshoots it by far. */
    double most = info->most > 0 ? info->most * 1.05 : DBL_MAX;
    if (!count_outside(*s, least, has_blanks ? MIN(most, 0x7fffffef) : most))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < s->count; i++) {
        double value = s->values[i];
        s->times_ms[kept] = s->times_ms[i];
        s->values[kept] = value;
        bool good = value >= least && value <= most && !(has_blanks && is_blank(value));
        kept += good;
        /* Prometheus keeps an exporter's NaN for "no reading", which VictoriaMetrics leaves out. */
        *dropped += !good && value != 0 && !isnan(value);
    }
    s->count = kept;
}

/* Most of a node's series are sampled together, so they share one copy of their times. */
static struct samples keep_samples(struct node_input *node, struct samples s)
{
    struct samples *last = &node->last_memo;
    if (s.count && s.count == last->count &&
        memcmp(s.times_ms, last->times_ms, s.count * sizeof *s.times_ms) == 0)
        last->values = arena_copy(node->arena, s.values, s.count, sizeof *s.values);
    else
        *last = samples_copy(node->arena, s);
    return *last;
}

/* Decodes a series once for all the node's aggregates, as far as there is room to keep it. */
static struct samples recall(struct node_input *node, struct node_series *series,
                             const struct metric_info *info, struct span span)
{
    struct series_memo *memo = &series->memo;
    if (span.from_ms >= memo->span.from_ms && span.to_ms <= memo->span.to_ms) {
        node->buffers->recalled.count = 0;
        samples_append(node->buffers->arena, &node->buffers->recalled,
                       samples_within(memo->samples, span));
        return node->buffers->recalled;
    }
    struct samples s = stored_load(node->buffers->loader, series->placed->stored, span);
    /* A node's hundreds of hardware counters are each read once. */
    if (info->role != ROLE_HARDWARE_COUNTER && !info->born_in_job && s.count < node->memo_samples &&
        s.count >= memo->samples.count) {
        node->memo_samples -= s.count;
        *memo = (struct series_memo){span, keep_samples(node, s)};
    }
    return s;
}

struct samples series_load(struct node_input *node, struct node_series *series,
                           const struct metric_info *info, struct span span)
{
    span = span_intersect(span, node->span);
    if (span_is_empty(span))
        return (struct samples){0};
    struct samples s = recall(node, series, info, span);
    drop_implausible(info, &s, &node->dropped);
    /* Others may well come in bursts. */
    if (info->role && info->role != ROLE_FIGURE_OF_MERIT && !metric_is_sparse(info))
        samples_drop_repeats(&s);
    series->is_scaled |= info->may_be_scaled && count_outside(s, 0, 1.05);
    for (size_t i = 0; series->is_scaled && info->may_be_scaled && i < s.count; i++)
        s.values[i] /= info->scale;
    return s;
}
