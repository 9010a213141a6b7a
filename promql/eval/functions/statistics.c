#include "promql/eval/functions/statistics.h"

#include "base/array.h"
#include "base/guard.h"
#include "base/map.h"
#include "base/number.h"
#include "base/series.h"

/* All statistics have one type, so most have an argument that they do not need. */
#define UNUSED __attribute__((unused))

double statistic_one(UNUSED double *values, UNUSED size_t count, UNUSED double parameter)
{
    return 1;
}

double statistic_count(UNUSED double *values, size_t count, UNUSED double parameter)
{
    return (double)count;
}

double statistic_first(double *values, UNUSED size_t count, UNUSED double parameter)
{
    return values[0];
}

double statistic_last(double *values, size_t count, UNUSED double parameter)
{
    return values[count - 1];
}

static double scaled_sum(const double *values, size_t count, double scale)
{
    struct sum sum = {0};
    for (size_t i = 0; i < count; i++)
        sum_add(&sum, values[i] * scale);
    return sum_value(sum);
}

double statistic_sum(double *values, size_t count, UNUSED double parameter)
{
    return scaled_sum(values, count, 1);
}

double statistic_sum_of_squares(double *values, size_t count, UNUSED double parameter)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum;
}

double statistic_mean(double *values, size_t count, UNUSED double parameter)
{
    double sum = scaled_sum(values, count, 1);
    if (isfinite(sum))
        return sum / (double)count;
    return scaled_sum(values, count, MEAN_SCALE) / (double)count / MEAN_SCALE;
}

double statistic_geometric_mean(double *values, size_t count, UNUSED double parameter)
{
    double product = 1;
    for (size_t i = 0; i < count; i++)
        product *= values[i];
    return pow(product, 1 / (double)count);
}

double statistic_min(double *values, size_t count, UNUSED double parameter)
{
    double least = values[0];
    for (size_t i = 1; i < count; i++)
        if (values[i] < least || isnan(least))
            least = values[i];
    return least;
}

double statistic_max(double *values, size_t count, UNUSED double parameter)
{
    double greatest = values[0];
    for (size_t i = 1; i < count; i++)
        if (values[i] > greatest || isnan(greatest))
            greatest = values[i];
    return greatest;
}

double statistic_range(double *values, size_t count, double parameter)
{
    return statistic_max(values, count, parameter) - statistic_min(values, count, parameter);
}

double statistic_variance(double *values, size_t count, UNUSED double parameter)
{
    /* Measured from the first value, so that equal values give exactly 0. */
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] - values[0];
    mean /= (double)count;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double distance = values[i] - values[0] - mean;
        squares += distance * distance;
    }
    return squares / (double)count;
}

double statistic_deviation(double *values, size_t count, double parameter)
{
    return sqrt(statistic_variance(values, count, parameter));
}

enum side { BELOW = 1, EQUAL = 2, ABOVE = 4 };

struct subset {
    double count, sum;
};

static struct subset subset_on(unsigned sides, const double *values, size_t count, double bound)
{
    struct subset subset = {0};
    for (size_t i = 0; i < count; i++) {
        if ((sides & BELOW && values[i] < bound) || (sides & EQUAL && values[i] == bound) ||
            (sides & ABOVE && values[i] > bound)) {
            subset.count++;
            subset.sum += values[i];
        }
    }
    return subset;
}

double statistic_count_eq(double *values, size_t count, double parameter)
{
    return subset_on(EQUAL, values, count, parameter).count;
}

double statistic_count_ne(double *values, size_t count, double parameter)
{
    return (double)count - statistic_count_eq(values, count, parameter);
}

double statistic_count_gt(double *values, size_t count, double parameter)
{
    return subset_on(ABOVE, values, count, parameter).count;
}

double statistic_count_le(double *values, size_t count, double parameter)
{
    return subset_on(BELOW | EQUAL, values, count, parameter).count;
}

double statistic_share_eq(double *values, size_t count, double parameter)
{
    return statistic_count_eq(values, count, parameter) / (double)count;
}

double statistic_share_gt(double *values, size_t count, double parameter)
{
    return statistic_count_gt(values, count, parameter) / (double)count;
}

double statistic_share_le(double *values, size_t count, double parameter)
{
    return statistic_count_le(values, count, parameter) / (double)count;
}

double statistic_sum_eq(double *values, size_t count, double parameter)
{
    return subset_on(EQUAL, values, count, parameter).sum;
}

double statistic_sum_gt(double *values, size_t count, double parameter)
{
    return subset_on(ABOVE, values, count, parameter).sum;
}

double statistic_sum_le(double *values, size_t count, double parameter)
{
    return subset_on(BELOW | EQUAL, values, count, parameter).sum;
}

/* Moves those of the values from `from` until `to` that are less than the pivot, or `with_equal`
 * not greater, to the front, and returns their end. NaN is the least. It has no branch to
 * mispredict. */
static inline size_t partition(double *values, size_t from, size_t to, double pivot,
                               bool with_equal)
{
    bool pivot_is_nan = isnan(pivot);
    for (size_t i = from; i < to; i++) {
        double value = values[i];
        values[i] = values[from];
        values[from] = value;
        from += pivot_is_nan ? with_equal && isnan(value)
                : with_equal ? !(value > pivot)
                             : !(value >= pivot);
    }
    return from;
}

enum { POLLED_VALUES = 1 << 16 };

double values_select(double *values, size_t count, size_t rank)
{
    /* Quickselect, which takes its pivots at random if those from the middle keep being poor. */
    size_t from = 0;
    size_t to = count;
    for (size_t round = 0;; round++) {
        if (to - from >= POLLED_VALUES)
            guard_poll();
        size_t place =
            round < 16 ? (to - from) / 2 : hash_bytes(&round, sizeof round) % (to - from);
        double pivot = values[from + place];
        size_t below = partition(values, from, to, pivot, false);
        if (rank < below) {
            to = below;
            continue;
        }
        from = partition(values, below, to, pivot, true);
        if (rank < from)
            return values[rank];
    }
}

/* In pieces, between which the work can be cancelled. */
static void sort_values(double *values, size_t count)
{
    if (count < POLLED_VALUES) {
        values_sort(values, count);
        return;
    }
    values_select(values, count, count / 2);
    sort_values(values, count / 2);
    sort_values(values + count / 2, count - count / 2);
}

double statistic_quantile(double *values, size_t count, double parameter)
{
    if (isnan(parameter))
        return NAN;
    if (parameter < 0 || parameter > 1)
        return copysign(INFINITY, parameter);
    double position = parameter * (double)(count - 1);
    size_t rank = (size_t)position;
    double lower = values_select(values, count, rank);
    double upper = rank + 1 < count ? values_select(values + rank + 1, count - rank - 1, 0) : lower;
    double weight = position - (double)rank;
    return lower * (1 - weight) + upper * weight;
}

double statistic_median(double *values, size_t count, UNUSED double parameter)
{
    return statistic_quantile(values, count, 0.5);
}

double statistic_median_deviation(double *values, size_t count, double parameter)
{
    double median = statistic_median(values, count, parameter);
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i]))
            return NAN;
        values[i] = fabs(values[i] - median);
    }
    return statistic_median(values, count, parameter);
}

static bool precedes(double a, double b)
{
    return a < b || (isnan(a) && !isnan(b));
}

/* The end of the stretch of equal values that starts at `from`. */
static size_t equal_end(const double *values, size_t count, size_t from)
{
    size_t end = from + 1;
    while (end < count && !precedes(values[from], values[end]))
        end++;
    return end;
}

double statistic_distinct(double *values, size_t count, UNUSED double parameter)
{
    sort_values(values, count);
    double distinct = 0;
    for (size_t from = 0; from < count; from = equal_end(values, count, from))
        distinct++;
    return distinct;
}

double statistic_mode(double *values, size_t count, double parameter)
{
    sort_values(values, count);
    double mode = parameter;
    size_t most = isnan(parameter) ? 0U : 1U;
    for (size_t from = 0, end; from < count; from = end) {
        end = equal_end(values, count, from);
        /* As in VictoriaMetrics, the parameter is a vote for the least value if it equals it. */
        size_t votes = end - from + (from == 0 && values[0] == parameter);
        if (votes > most) {
            most = votes;
            mode = values[from];
        }
    }
    return mode;
}
