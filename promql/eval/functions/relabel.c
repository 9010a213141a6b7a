/* Functions that change labels, or go by them. */
#include <ctype.h>

#include "base/array.h"
#include "base/guard.h"
#include "base/number.h"
#include "base/utf8.h"
#include "promql/eval/functions/functions.h"
#include "promql/eval/rows.h"

bool node_check_label_name(const struct node *node, struct str name)
{
    if (node->dialect == DIALECT_PROMETHEUS_2
            ? label_name_is_plain(name)
            : name.len && (node_is_victoria(node) || utf8_is_valid(name)))
        return true;
    return error_set(node->error, ERROR_BAD_DATA, "%s: invalid label name \"%.*s\"",
                     node->function->name, STR_BRIEF(name));
}

static bool each_label_set(struct node *node)
{
    if (!node_read_input(node, node->arena, &node->rows))
        return false;
    for (size_t i = 0; i < node->rows.count; i++) {
        guard_poll();
        node->rows.items[i].labels = node->function->relabel(node, node->rows.items[i].labels);
    }
    return true;
}

/* For a function whose last strings come in pairs. `unpaired` of them come before those. */
static bool by_pairs_after(struct node *node, size_t unpaired)
{
    if ((node->strings.count - unpaired) % 2)
        return error_set(node->error, ERROR_BAD_DATA, "%s: the last string has no partner",
                         node->function->name);
    return each_label_set(node);
}

static bool by_pairs(struct node *node)
{
    return by_pairs_after(node, 0);
}

static bool by_name_and_pairs(struct node *node)
{
    return by_pairs_after(node, 1);
}

static bool into_label(struct node *node)
{
    return node_check_label_name(node, node->strings.items[0]) && each_label_set(node);
}

static struct labels set(const struct node *node, struct labels labels)
{
    for (size_t i = 0; i < node->strings.count; i += 2)
        labels =
            labels_set(node->arena, labels, node->strings.items[i], node->strings.items[i + 1]);
    return labels;
}

static struct labels drop(const struct node *node, struct labels labels)
{
    return labels_drop(node->arena, labels, node->strings);
}

static struct labels keep(const struct node *node, struct labels labels)
{
    return labels_keep(node->arena, labels, node->strings);
}

static struct labels transfer(const struct node *node, struct labels labels, bool keep_source)
{
    for (size_t i = 0; i < node->strings.count; i += 2) {
        struct str value = labels_get(labels, node->strings.items[i]);
        if (!value.len)
            continue;
        if (!keep_source)
            labels = labels_set(node->arena, labels, node->strings.items[i], STR(""));
        labels = labels_set(node->arena, labels, node->strings.items[i + 1], value);
    }
    return labels;
}

static struct labels copy(const struct node *node, struct labels labels)
{
    return transfer(node, labels, true);
}

static struct labels move(const struct node *node, struct labels labels)
{
    return transfer(node, labels, false);
}

/* Of two pairs for one value, the later counts. */
static struct labels translate(const struct node *node, struct labels labels)
{
    const struct str *strings = node->strings.items;
    struct str value = labels_get(labels, strings[0]);
    for (size_t end = node->strings.count; end > 1; end -= 2)
        if (str_equal(strings[end - 2], value))
            return labels_set(node->arena, labels, strings[0], strings[end - 1]);
    return labels;
}

static struct labels recase(const struct node *node, struct labels labels, int (*convert)(int))
{
    for (size_t i = 0; i < node->strings.count; i++) {
        struct str value = labels_get(labels, node->strings.items[i]);
        char *text = arena_alloc_raw(node->arena, value.len, 1);
        for (size_t at = 0; at < value.len; at++)
            text[at] = (char)convert((unsigned char)value.ptr[at]);
        labels =
            labels_set(node->arena, labels, node->strings.items[i], (struct str){text, value.len});
    }
    return labels;
}

static struct labels lowercase(const struct node *node, struct labels labels)
{
    return recase(node, labels, tolower);
}

static struct labels uppercase(const struct node *node, struct labels labels)
{
    return recase(node, labels, toupper);
}

static struct labels join(const struct node *node, struct labels labels)
{
    struct buffer value = {node->scratch};
    for (size_t i = 2; i < node->strings.count; i++) {
        if (i > 2)
            buffer_put(&value, node->strings.items[1]);
        buffer_put(&value, labels_get(labels, node->strings.items[i]));
    }
    return labels_set(node->arena, labels, node->strings.items[0],
                      str_copy(node->arena, buffer_str(&value)));
}

/* Compiles one of the node's strings, and then reads its rows. */
static const struct regex *read_with_regex(struct node *node, size_t index)
{
    const struct regex *regex =
        regex_compile(node->scratch, node->strings.items[index], node->error);
    if (!regex) {
        error_prefix(node->error, "%s", node->function->name);
        return NULL;
    }
    return node_read_input(node, node->arena, &node->rows) ? regex : NULL;
}

static void set_from_buffer(struct node *node, struct row *row, struct buffer *value)
{
    row->labels = labels_set(node->arena, row->labels, node->strings.items[0],
                             str_copy(node->arena, buffer_str(value)));
}

static bool replace(struct node *node)
{
    const struct str *strings = node->strings.items;
    const struct regex *regex =
        node_check_label_name(node, strings[0]) ? read_with_regex(node, 3) : NULL;
    struct buffer value = {node->scratch};
    for (size_t i = 0; regex && i < node->rows.count; i++) {
        guard_poll();
        struct row *row = &node->rows.items[i];
        value.len = 0;
        if (regex_expand(regex, labels_get(row->labels, strings[2]), strings[1], &value))
            set_from_buffer(node, row, &value);
    }
    return regex != NULL;
}

static bool replace_all(struct node *node)
{
    const struct str *strings = node->strings.items;
    const struct regex *regex = read_with_regex(node, 1);
    struct buffer value = {node->scratch};
    for (size_t i = 0; regex && i < node->rows.count; i++) {
        struct row *row = &node->rows.items[i];
        value.len = 0;
        regex_replace_all(regex, labels_get(row->labels, strings[0]), strings[2], &value);
        set_from_buffer(node, row, &value);
    }
    return regex != NULL;
}

static bool filter(struct node *node, bool keep_matches)
{
    const struct regex *regex = read_with_regex(node, 1);
    size_t kept = 0;
    for (size_t i = 0; regex && i < node->rows.count; i++) {
        guard_poll();
        struct row row = node->rows.items[i];
        if (regex_matches(regex, labels_get(row.labels, node->strings.items[0])) == keep_matches)
            node->rows.items[kept++] = row;
    }
    node->rows.count = kept;
    return regex != NULL;
}

static bool match(struct node *node)
{
    return filter(node, true);
}

static bool mismatch(struct node *node)
{
    return filter(node, false);
}

static bool value_from_label(struct node *node)
{
    if (!node_read_input(node, node->arena, &node->rows))
        return false;
    node_settle_names(node);
    for (size_t i = 0; i < node->rows.count; i++) {
        struct row row = node->rows.items[i];
        double value = 0;
        if (!number_parse(labels_get(row.labels, node->strings.items[0]), &value))
            value = value_absent();
        for (size_t step = 0; step < node->grid.count; step++)
            if (!value_is_absent(row.values[step]))
                row.values[step] = value;
    }
    return true;
}

const struct function label_functions[] = {
    {"label_join", "vtt?t*", IN_PROMQL | IGNORES_TIME, into_label, .relabel = join},
    {"label_replace", "vtttt", IN_PROMQL | IGNORES_TIME, replace},

    {"label_copy", "v?t*", 0, by_pairs, .relabel = copy},
    {"label_del", "v?t*", 0, each_label_set, .relabel = drop},
    {"label_keep", "v?t*", 0, each_label_set, .relabel = keep},
    {"label_lowercase", "vt*", 0, each_label_set, .relabel = lowercase},
    {"label_map", "vt*", 0, by_name_and_pairs, .relabel = translate},
    {"label_match", "vtt", 0, match},
    {"label_mismatch", "vtt", 0, mismatch},
    {"label_move", "v?t*", 0, by_pairs, .relabel = move},
    {"label_set", "v?t*", 0, by_pairs, .relabel = set},
    {"label_transform", "vttt", 0, replace_all},
    {"label_uppercase", "vt*", 0, each_label_set, .relabel = uppercase},
    {"label_value", "vt", 0, value_from_label},
    {0},
};
