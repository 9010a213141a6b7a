#include "proto/export/export.h"

#include "base/array.h"
#include "base/guard.h"
#include "base/map.h"
#include "proto/export/export_json.h"
#include "proto/export/native.h"

#define CANNOT_READ "cannot read the upstream's export"

struct indexer {
    struct arena *arena;
    enum export_format format;
    struct map by_labels; /* from labels_put_key() to a series */
    struct map by_bytes;  /* from a native block's labels, which are then parsed only once */
    struct buffer key;
    struct map_entry last; /* of `by_bytes`; a series' blocks mostly come together */
};

struct export_decoder {
    struct arena *arena;
    struct native_decoder *native;
    ARRAY(struct native_block) blocks;
    struct samples samples;
};

static struct export_series *series_of(struct indexer *indexer, struct labels labels)
{
    indexer->key.len = 0;
    labels_put_key(&indexer->key, labels);
    struct map_entry *entry = map_entry(&indexer->by_labels, buffer_str(&indexer->key));
    if (!entry->value)
        entry->value =
            arena_copy(indexer->by_labels.arena, &(struct export_series){labels, indexer->format},
                       1, sizeof(struct export_series));
    return entry->value;
}

static void add_piece(struct indexer *indexer, struct export_series *series, struct str bytes)
{
    struct export_piece piece = {series->pieces, bytes};
    series->pieces = arena_copy(indexer->arena, &piece, 1, sizeof piece);
}

/* Reads the header of the series' first block too, which shows a reply in another layout. */
static struct export_series *begin_series(struct indexer *indexer, struct str name,
                                          struct str bytes, struct error *error)
{
    struct native_block block;
    struct labels labels;
    return native_read_block(indexer->format, bytes, &block, error) &&
                   native_read_labels(indexer->arena, name, &labels, error)
               ? series_of(indexer, labels)
               : NULL;
}

static bool index_block(struct indexer *indexer, struct str *rest, struct error *error)
{
    struct str name;
    struct str bytes;
    if (!native_take_block(rest, &name, &bytes, error))
        return false;
    if (!indexer->last.value || !str_equal(name, indexer->last.key)) {
        struct map_entry *known = map_entry(&indexer->by_bytes, name);
        known->value = known->value ? known->value : begin_series(indexer, name, bytes, error);
        if (!known->value)
            return false;
        indexer->last = *known;
    }
    add_piece(indexer, indexer->last.value, bytes);
    return true;
}

static bool index_native(struct indexer *indexer, struct str body, struct error *error)
{
    if (body.len < NATIVE_PREAMBLE_BYTES)
        return error_set(error, ERROR_UPSTREAM, "it ends before its first block");
    for (struct str rest = str_slice(body, NATIVE_PREAMBLE_BYTES, body.len); rest.len;)
        if (!index_block(indexer, &rest, error))
            return false;
    return true;
}

static bool index_lines(struct indexer *indexer, struct str body, struct error *error)
{
    if (body.len && body.ptr[body.len - 1] != '\n')
        return error_set(error, ERROR_UPSTREAM, "it ends inside a line");
    while (body.len) {
        struct str line = str_next(&body, '\n');
        struct labels labels;
        if (!export_line_read_labels(indexer->arena, line, &labels, error))
            return false;
        add_piece(indexer, series_of(indexer, labels), line);
    }
    return true;
}

bool export_index(struct arena *arena, enum export_format format, struct str body,
                  struct export_table *table, struct error *error)
{
    struct arena *scratch = arena_new(arena);
    struct indexer indexer = {arena, format, {scratch}, {scratch}, {scratch}};
    bool ok = format == EXPORT_JSON ? index_lines(&indexer, body, error)
                                    : index_native(&indexer, body, error);
    size_t count = ok ? indexer.by_labels.count : 0;
    *table = (struct export_table){ARENA_ARRAY(arena, struct export_series, count), count, count};
    for (size_t i = 0; i < count; i++)
        table->items[i] = *(struct export_series *)indexer.by_labels.items[i].value;
    arena_free(scratch);
    return ok || error_prefix(error, CANNOT_READ);
}

struct export_decoder *export_decoder_with(struct arena *arena,
                                           const struct native_kernels *kernels)
{
    struct export_decoder decoder = {arena, native_decoder_new(arena, kernels)};
    return arena_copy(arena, &decoder, 1, sizeof decoder);
}

struct export_decoder *export_decoder_new(struct arena *arena)
{
    return export_decoder_with(arena, native_kernels_ranked(0));
}

/* As a series' pieces mostly are. */
static int compare_latest_first(const void *a, const void *b)
{
    return COMPARE(((const struct native_block *)b)->times.first,
                   ((const struct native_block *)a)->times.first);
}

/* Blocks seldom overlap, so taking them in order seldom leaves samples to merge. */
static bool decode_blocks(struct export_decoder *decoder, enum export_format format,
                          const struct export_piece *piece, struct span span, bool *rising,
                          struct error *error)
{
    decoder->blocks.count = 0;
    for (; piece; piece = piece->next) {
        struct native_block block;
        if (!native_read_block(format, piece->bytes, &block, error))
            return false;
        ARRAY_PUSH(decoder->arena, &decoder->blocks, block);
    }
    ARRAY_SORT(&decoder->blocks, compare_latest_first);
    for (size_t i = decoder->blocks.count; i > 0; i--)
        if (!native_decode(decoder->native, &decoder->blocks.items[i - 1], span, &decoder->samples,
                           rising, error))
            return false;
    return true;
}

static bool decode_lines(struct export_decoder *decoder, const struct export_piece *piece,
                         struct span span, struct error *error)
{
    for (; piece; piece = piece->next)
        if (!export_line_read_samples(decoder->arena, piece->bytes, span, &decoder->samples, error))
            return false;
    return true;
}

bool export_decode(struct export_decoder *decoder, const struct export_series *series,
                   struct span span, struct samples *samples, struct error *error)
{
    guard_poll();
    decoder->samples.count = 0;
    bool native = series->format != EXPORT_JSON;
    bool rising = native;
    if (native ? !decode_blocks(decoder, series->format, series->pieces, span, &rising, error)
               : !decode_lines(decoder, series->pieces, span, error))
        return error_prefix(error, CANNOT_READ " of %.*s",
                            STR_BRIEF(labels_get(series->labels, METRIC_NAME)));
    if (!rising)
        samples_normalize(decoder->arena, &decoder->samples);
    *samples = decoder->samples;
    samples->capacity = 0; /* a view: a caller that appends gets a copy */
    return true;
}
